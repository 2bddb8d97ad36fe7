"""Assertions on result rows."""

import numpy as np

THREE_SDS = 3 / 3.92  # as a share of a 95% interval's width; a correct fit misses once in 370


def index_rows(rows):
    return rows.set_index(["analysis", "condition", "term"]).sort_index()


def assert_recovered(rows, analysis, weights, terms):
    """Assert that the limited and unlimited `weights`, and their difference, are within 3 SDs."""
    limited, unlimited = np.array(weights)
    truths = {"limited": limited, "unlimited": unlimited, "unlimited-limited": unlimited - limited}
    for condition, truth in truths.items():
        selected = index_rows(rows).loc[analysis, condition].loc[list(terms)]
        tolerance = THREE_SDS * (selected["high"] - selected["low"])
        np.testing.assert_array_less(abs(selected["estimate"] - truth), tolerance)
