"""Mathematics on arrays: learning rules, likelihoods, inference and simulated agents."""
