"""How long jobs tell what they are doing. This base class only warns; the command line has a live one."""

import warnings


class Progress:
    """Methods may be called from any thread."""

    def stage(self, title: str, total: int | None = None) -> None:
        """A new piece of work begins, of `total` steps if that is known."""

    def advance(self) -> None:
        """One step of the stage is done."""

    def say(self, message: str) -> None:
        """A line that should stay on the screen."""

    def warn(self, *messages: str) -> None:
        """Lines that no user should miss, also one who follows no progress."""
        for message in dict.fromkeys(messages):
            if type(self).say is Progress.say:
                warnings.warn(message, stacklevel=2)
            self.say(f"Warning: {message}")
