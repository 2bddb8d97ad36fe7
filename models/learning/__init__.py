"""Learning rules, and the predictors of choice that are computed from their state."""
