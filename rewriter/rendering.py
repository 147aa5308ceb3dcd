"""Loads the Jinja templates that hold the C text of edits."""

from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def _environment() -> "Environment":
    import jinja2

    return jinja2.Environment(
        loader=jinja2.PackageLoader("looppunch.templates", "c"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


def render(name: str, /, **context: object) -> str:
    return _environment().get_template(name).render(context)


def exports(name: str, /, **context: object) -> Any:
    """The variables and macros that a template sets, as attributes."""
    template = _environment().get_template(name)
    return template.make_module(context) if context else template.module
