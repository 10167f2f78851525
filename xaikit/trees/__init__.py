"""Tree ensembles in one form, a reader for each library, and the kernels that explain them."""
