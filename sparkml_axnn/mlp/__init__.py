"""A plain feed-forward network and its Shapley values, over arrays."""
