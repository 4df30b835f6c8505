"""Wrap a model that was trained elsewhere. Each `from_` module reads one library into a `Foreign`."""
