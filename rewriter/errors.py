"""The errors that the rewriter raises. Each message gives the reason."""


class SpecError(ValueError):
    """A SPEC is malformed, or names no target."""


class Refused(Exception):
    """The target cannot be perforated in this way."""


class Unparsable(Exception):
    """A function or declaration cannot be read."""
