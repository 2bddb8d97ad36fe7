"""Simulated participants: one module per decision process."""
