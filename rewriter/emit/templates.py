"""Loads the Jinja templates that hold the C text of edits. A name is relative to `templates/c`, or absolute."""

from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def _environment() -> "Environment":
    import jinja2  # here, so that commands that edit nothing start sooner

    return jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader("looppunch.templates", "c"), jinja2.FileSystemLoader("/")]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


def render(name: str, /, **context: object) -> Any:
    """Return a rendered template. Its text is its `str`, and its variables and macros are its attributes."""
    template = _environment().get_template(name)
    return template.make_module(context) if context else template.module
