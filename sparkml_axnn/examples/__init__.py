"""Rows as the jobs share them: with outcomes and weights, split, encoded, sampled, and with ids carried along."""
