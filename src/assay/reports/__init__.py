"""Draws `assay.blocks` as one HTML file that needs no network, script or installed font."""

from assay.reports.page import render_report

__all__ = ["render_report"]
