"""Search a model kind's settings."""
