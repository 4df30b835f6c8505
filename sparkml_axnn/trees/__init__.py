"""Tree ensembles as flat arrays, with their prediction and Shapley kernels."""
