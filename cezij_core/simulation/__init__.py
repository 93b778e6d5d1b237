"""A game with known parameters."""
