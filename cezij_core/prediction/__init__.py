"""Filtering, forecasts, metrics and segments."""
