"""pandas frames to arrays, and results to tables."""
