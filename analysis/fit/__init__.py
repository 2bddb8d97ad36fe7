"""Fit hierarchical models to the trial table: their data, sampling, cache and results."""

from analysis.fit.result import FitResult, load_fit

__all__ = ["FitResult", "load_fit"]
