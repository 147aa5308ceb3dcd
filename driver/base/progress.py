"""How long jobs tell what they are doing. This base class says nothing; the command line has a live one."""


class Progress:
    """Methods may be called from any thread."""

    def stage(self, title: str, total: int | None = None) -> None:
        """A new piece of work begins, of `total` steps if that is known."""

    def advance(self) -> None:
        """One step of the stage is done."""

    def say(self, message: str) -> None:
        """A line that should stay on the screen."""
