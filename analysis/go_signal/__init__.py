"""The simulations of the go-signal paper, and fits of its model to two-choice data."""
