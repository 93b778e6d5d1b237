"""Forecasts and backtests on frames."""
