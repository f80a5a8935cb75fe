"""The errors that users see as one line."""


class GmmhwError(Exception):
    """A failure that the user can act on: a tool, a device or a limit."""


class InputError(GmmhwError, ValueError):
    """Bad data, or an impossible option."""
