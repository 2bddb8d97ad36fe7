"""The go-signal drift-diffusion model of Masís, Melnikoff, Barrett and Cohen, "When to choose".

`update` states the equations. SNR is drift² / variance per second, confidence is
the log odds of a correct choice, and `priority` is the paper's reward priority λ.
"""

from models.go_signal.simulation import Agent, simulate, trace
from models.go_signal.update import Delays, Filter

__all__ = ["Agent", "Delays", "Filter", "simulate", "trace"]
