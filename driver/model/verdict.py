"""What can become of a variant."""

from dataclasses import dataclass
from typing import Literal

FailureKind = Literal["crash", "timeout", "memory-error", "bad-output", "build-failed", "failed-tests"]
Verdict = Literal["ok", "too-inaccurate", "not-faster", FailureKind, "unconfirmed"]
Checker = Literal["valgrind", "sanitizers"]


@dataclass(frozen=True)
class Failure:
    """Why a variant has no error to measure. `reason` is one line; `detail` is the log or stack behind it."""

    verdict: FailureKind
    reason: str
    detail: str = ""


class Failed(Exception):
    """Carries a failure out of an inner loop."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure
