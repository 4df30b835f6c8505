"""From users' columns, as Arrow arrays, to the matrix that predictors read."""
