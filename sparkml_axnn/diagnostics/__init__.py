"""Views of a fitted model."""
