"""Log likelihoods with their gradients, as Numba kernels."""
