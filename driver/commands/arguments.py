"""Check a command's arguments against its annotations, and turn failures of the machine into messages."""

import errno
import functools
import inspect
import os
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

from looppunch.driver.base.errors import LooppunchError, UsageError
from looppunch.rewriter.errors import Refused, SpecError

P = ParamSpec("P")
T = TypeVar("T")

NOT_NEGATIVE = ("jobs", "max_loops", "budget")
OUT_OF_MEMORY = (
    "there is not enough memory. Use fewer jobs (-j) or smaller inputs, or raise the limit (ulimit -v), and run the "
    "same command again: what was measured is kept"
)


def command(function: Callable[P, T]) -> Callable[P, T]:
    """Make wrong arguments and failures of the machine raise a LooppunchError."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        given = signature.bind(*args, **kwargs)
        with explained_failures():
            for name, value in given.arguments.items():
                given.arguments[name] = _validated(signature.parameters[name], value)
            return function(*given.args, **given.kwargs)

    return checked


def _validated(parameter: inspect.Parameter, value: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    from looppunch.driver.model.config import describe_problem

    name = parameter.name
    adapter = TypeAdapter(parameter.annotation, config=ConfigDict(arbitrary_types_allowed=True))
    try:
        value = adapter.validate_python(list(value) if isinstance(value, Set | Iterator) else value)
    except ValidationError as error:
        raise UsageError(f"{name}: {describe_problem(error.errors()[0])}") from None
    if name in NOT_NEGATIVE and value is not None and not value >= 0:
        raise UsageError(f"{name}: it should be above 0, not {value!r}")
    if name == "root" and not os.path.isdir(value):
        raise UsageError(f"root: {value} is not a folder")
    return value


@contextmanager
def explained_failures() -> Iterator[None]:
    """Raise a LooppunchError for a wrong SPEC, a refused loop, an unusable path or exhausted memory."""
    try:
        yield
    except (SpecError, Refused) as error:
        raise UsageError(str(error)) from None
    except MemoryError:
        raise LooppunchError(OUT_OF_MEMORY) from None
    except OSError as error:
        if error.errno == errno.ENOMEM:
            raise LooppunchError(OUT_OF_MEMORY) from None
        if error.filename:
            raise UsageError(f"{error.filename}: {error.strerror}") from None
        raise
    except (RuntimeError, ImportError) as error:  # Python has no class for these
        if str(error).startswith("Symlink loop"):
            raise UsageError(f"{error}: the link leads back to itself. Remove it, or name another path") from None
        if "can't start new thread" in str(error) or "failed to map segment" in str(error):
            raise LooppunchError(OUT_OF_MEMORY) from None
        raise
