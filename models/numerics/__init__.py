"""Numba decorators and vectorisable building blocks for the kernels."""
