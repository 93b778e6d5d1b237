"""A/B tests on frames: intake, the model, its checks and its tables."""
