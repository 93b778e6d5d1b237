"""Reads raw logs, and accounts for every row."""
