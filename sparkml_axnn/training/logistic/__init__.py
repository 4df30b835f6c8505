"""Penalised logistic regression on linear or binned terms, by Newton's method over partitions."""
