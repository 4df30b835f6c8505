"""Scores, decisions and reasons: for a batch, a frame, or a nightly run."""
