"""Choices and limits of the diagnostics, apart from them so that `--help` need not load them."""

SCALES = ("margin", "score", "log_odds")
MAX_SAMPLE, MAX_GRID, MAX_REPEATS, MAX_SEED = 1_000_000, 1000, 100, 2**31
