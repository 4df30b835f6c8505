"""Training networks, in `keras.ops`. Only a fit imports `backend` and what rests on it; scoring never does."""
