"""Statistical tests and behavioural measures."""
