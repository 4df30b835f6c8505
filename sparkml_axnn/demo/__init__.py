"""A synthetic book of auto loans with known effects, and the demo that runs on it."""
