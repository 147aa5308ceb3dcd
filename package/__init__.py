"""Loop perforation for ordinary C projects. Each command is a function here; docs/api.md describes them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from looppunch.driver.base.errors import (
        ClusterError,
        LooppunchError,
        MissingToolError,
        OriginalError,
        StoreError,
        UsageError,
    )
    from looppunch.driver.base.progress import Progress
    from looppunch.driver.commands.build import Batch, build
    from looppunch.driver.commands.check import Check, check
    from looppunch.driver.commands.diff import diff
    from looppunch.driver.commands.diff_stat import diff_stat
    from looppunch.driver.commands.doctor import Diagnosis, doctor
    from looppunch.driver.commands.generate import Generated, generate
    from looppunch.driver.commands.init import Starter, init
    from looppunch.driver.commands.loops import Listing, loops
    from looppunch.driver.commands.profile import Hotspots, profile
    from looppunch.driver.commands.report import report
    from looppunch.driver.commands.show import Explanation, show
    from looppunch.driver.commands.tune import tune
    from looppunch.driver.model.result import Result, Variant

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
    "diff_stat",
    "doctor",
    "generate",
    "init",
    "loops",
    "profile",
    "report",
    "show",
    "tune",
]

_MODULES = {  # of the classes; each function has the module of its own name in `commands`
    "Batch": "commands.build",
    "Check": "commands.check",
    "Diagnosis": "commands.doctor",
    "Explanation": "commands.show",
    "Generated": "commands.generate",
    "Hotspots": "commands.profile",
    "Listing": "commands.loops",
    "Progress": "base.progress",
    "Result": "model.result",
    "Starter": "commands.init",
    "Variant": "model.result",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'looppunch' has no attribute {name!r}")
    module = "base.errors" if name.endswith("Error") else _MODULES.get(name, f"commands.{name}")
    return getattr(import_module(f"looppunch.driver.{module}"), name)
