"""The window, keyboard and clock, and the checks of their timing."""
