"""The one exception for faults that the user can mend."""


class RoveError(ValueError):
    """Bad input or settings. The command line prints the message without a traceback."""
