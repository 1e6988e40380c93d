"""Forecasts: a regression on features that are built from the past of each series."""
