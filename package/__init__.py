"""Loop perforation for ordinary C projects. Each command is a function here; docs/api.md describes them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from looppunch.driver.api.editing import Generated, Listing, diff, generate, loops
    from looppunch.driver.api.measuring import Hotspots, build, profile, tune
    from looppunch.driver.api.results import Explanation, report, show
    from looppunch.driver.api.setup import Check, Diagnosis, Starter, check, doctor, init
    from looppunch.driver.errors import (
        ClusterError,
        LooppunchError,
        MissingToolError,
        OriginalError,
        StoreError,
        UsageError,
    )
    from looppunch.driver.progress import Progress
    from looppunch.driver.result import Result, Variant
    from looppunch.driver.trees.batch import Batch

__all__ = [
    "Batch",
    "Check",
    "ClusterError",
    "Diagnosis",
    "Explanation",
    "Generated",
    "Hotspots",
    "Listing",
    "LooppunchError",
    "MissingToolError",
    "OriginalError",
    "Progress",
    "Result",
    "Starter",
    "StoreError",
    "UsageError",
    "Variant",
    "build",
    "check",
    "diff",
    "doctor",
    "generate",
    "init",
    "loops",
    "profile",
    "report",
    "show",
    "tune",
]

_MODULES = (
    "errors",
    "progress",
    "api.editing",
    "result",
    "api.results",
    "api.measuring",
    "api.setup",
)  # the lightest first


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command line starts quickly."""
    for module in _MODULES if name in __all__ else ():
        if found := getattr(import_module(f"looppunch.driver.{module}"), name, None):
            return found
    raise AttributeError(f"module 'looppunch' has no attribute {name!r}")
