"""The exception for errors that the user can correct."""


class InputError(ValueError):
    """Invalid input. The message names the file, the cause and the remedy; the command exits 2."""
