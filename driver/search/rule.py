"""What the bound asks of a set of errors, and what passing it shows about other inputs."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from looppunch.driver.model.settings import SETTINGS

Array = NDArray[np.float64]
HUGE = 1e6  # bounds; it stands for an infinite error in arithmetic


@dataclass(frozen=True)
class Rule:
    """Each error but `excused` of them must be under `bound`, or else their mean; and every one under `worst`.

    `independent` is how many of the inputs are the user's own, and not derived from another.
    """

    bound: float
    is_of_mean: bool = False
    excused: int = 0
    worst: float | None = None
    independent: int = 1

    def risk(self, errors: Array) -> Array:
        """Return how much of the bound each row of errors takes, with room for other inputs. Under 1, the row fits.

        The room is Student's one-sided limit for one more input, or for the mean of all. It counts only with few
        inputs: with many, their worst lies beyond it.
        """
        errors = np.clip(errors, 0, HUGE * self.bound)
        count, mean = errors.shape[-1], errors.mean(-1)
        room = self._quantile * errors.std(-1, ddof=1) if count > 1 and not self.excused else 0
        if self.is_of_mean:
            level = mean + room / math.sqrt(self.independent)
        elif self.excused:
            level = np.sort(errors)[..., -1 - self.excused]
        else:
            level = np.maximum(errors.max(-1), mean + room * math.sqrt(1 + 1 / self.independent))
        return np.asarray(np.maximum(level / self.bound, errors.max(-1) / (self.worst or math.inf)))

    @cached_property
    def _quantile(self) -> float:
        from scipy.special import stdtrit

        return float(stdtrit(max(1, self.independent - 1), SETTINGS.promise_confidence))


def share_within(within: int, inputs: int, confidence: float) -> float:
    """Return Clopper and Pearson's lower limit for the share of inputs within the bound. They must be fresh."""
    from scipy.special import betaincinv

    return float(betaincinv(within, inputs - within + 1, 1 - confidence)) if within > 0 else 0.0


def chance_of(within: int, inputs: int, share: float) -> float:
    """Return the chance of a false promise with which `share_within` gives this share."""
    from scipy.special import betainc

    return float(betainc(within, inputs - within + 1, share))
