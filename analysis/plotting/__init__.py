"""The figures of the reports, and their shared style."""
