"""The HTML report: its sections, sentences and page."""
