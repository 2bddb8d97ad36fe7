"""Posterior approximation, sampling, convergence diagnostics and retries."""
