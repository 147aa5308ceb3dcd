"""Failures that the user can fix. Each message names the cause and the fix; each class carries its exit status."""

from pathlib import Path


class LooppunchError(Exception):
    """The base of every failure that is reported without a traceback."""

    status = 2


class Cancelled(Exception):
    """Work was stopped from outside, by a signal or the end of the budget. It says nothing about a variant."""


class UsageError(LooppunchError):
    """Wrong usage, config or SPEC, or a refused loop."""


class StoreError(LooppunchError):
    """The result store or the work folder cannot be used: damaged, too new, or on a full disk."""


class ClusterError(LooppunchError):
    """The cluster has lost its scheduler, or its workers."""


class OriginalError(LooppunchError):
    """The original program fails to build or run."""

    status = 3


class MissingToolError(LooppunchError):
    """A program or Python package that we need is not installed."""

    status = 4


def disk_full(folder: Path) -> StoreError:
    return StoreError(
        f"the disk that holds {folder} is full. Free some space and run the same command again: "
        "what was measured is kept"
    )
