"""Draws `assay.blocks` as one HTML file that needs no network, and as charts for a notebook."""

from assay.reports.page import render_report, render_summary

__all__ = ["render_report", "render_summary"]
