"""Predictors that are sums of one-dimensional functions."""
