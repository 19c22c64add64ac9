"""The exception for user errors, which the CLI prints without a traceback."""


class PairsError(Exception):
    """Invalid input, or a stage run out of order. The message names the cause and how to resolve it."""
