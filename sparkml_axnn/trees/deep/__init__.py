"""Shapley values of trees that outgrow tables, at any depth and in bounded memory."""
