"""From logs to results: reading, statistics, fits, simulated studies, figures and reports."""
