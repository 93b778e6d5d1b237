"""Plays out players' futures, on arrays."""
