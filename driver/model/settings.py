"""The numbers that steer a tune, each with its reason.

A gain is the logarithm of a speedup, so 0.02 is about 2%. Errors are shares of the bound unless a line says otherwise.
"""

import math
from dataclasses import dataclass

# When a timing stops: half the interval's width that is aimed at, and the fewest pairs; then, as shares of the config's
# `max_pairs`, those after which a wider interval will do, and the most.
Precision = tuple[float, int, float, float]
Steps = tuple[float, ...]


@dataclass(frozen=True)
class Settings:
    # What is small, and what is noise
    slight_share: float = 0.01  # of the work: so little is within the error of a count, and not worth an action
    notable_share: float = 0.05  # of the work: so much could pay for an edit, so it gets a ladder, a hint or a warning
    timeable_gains: float = 5  # a few timed pairs seldom tell a gain of fewer minimum gains than this from none
    noise: float = 0.25  # a spread of times, or a share of the cores taken by others, at which small gains go unseen

    # The promise
    promise_confidence: float = 0.9  # of the promise, and of the room that a variant leaves for other inputs
    chain_losses: Steps = (0.05, 0.11, 0.19, 0.3, 0.47, 0.75, 1.2, 1.9)  # of gain; closer where failure is likely
    chain_start: float = 0.3  # of the greatest gain: that of the mildest variant, so that one is likely to pass
    risk_of_gain: float = 0.3  # added to the boldest of a chain, so that at like errors a milder variant goes first
    first_chain: float = 0.75  # of the chance of a false promise, with options: 25 test inputs still show 90%
    timed_inputs: int = 4  # an input needs three pairs or more, so more inputs would only lengthen each timing
    audited_errors: int = 2  # stored ones that a command measures again before it trusts the rest

    # The rounds of `auto`
    probing_share: float = 0.35  # of the runs that a budget has left, since what they find must still be raced
    hard_inputs: int = 3  # on which an edit is tried before a variant that holds it is raced
    budgets: Steps = (0.125, 0.25, 0.5, 1, 1.3, 2)  # of the room left; over 1, of the bound: the model errs
    patience: int = 6  # rounds in a row that may find nothing: each failed race may only show one more hard input
    short_body: int = 60  # instructions an iteration: under this, an edit can cost as much as it saves
    roomy_options: float = 0.75  # options that take more leave too little for edits, so are not searched under first

    # The paper's searches
    least_speedup: float = 1.003  # a smaller one is not worth an edit, even on an exact clock
    affordable_combinations: int = 125  # for `hybrid` with no budget: three loops at four rates

    # Confirming what a search found
    milestone_pause: float = 5  # times what confirming takes: then the leader is confirmed, so that Ctrl-C has a result
    valgrind_inputs: int = 2  # the fewest of a finalist's, even where one runs every edit
    also_timed: int = 3  # points of the front, or edits whose worth is timed; each costs a build and a timing
    valgrind_share: float = 0.1  # of a budget: the most for one run under Valgrind
    reserve_factor: float = 1.3  # of the time that confirming should take, kept back from a budget

    # What the result says beside its figures
    hot_work: float = 0.5  # of the instructions: a loop this hot is left out altogether, to see what the bound allows
    omitted_loops: int = 3  # at most, since each costs some runs
    held_share: float = 1 / 3  # of that error: what the search is held to, which keeps most of the work's effect
    local_damage: float = 4  # times both the mean error and 3/4 of the bound; edges alone give a region 2 or 3 times

    # Timing; docs/timing.md derives the interval
    confidence: float = 0.99  # a tune times hundreds of variants, so 95% would let several through by luck
    trim: float = 0.2  # of the ratios at each end, since a disturbed run is an outlier
    least_pairs_per_input: int = 3  # fewer say almost nothing about that input's variance
    systematic: float = 0.01  # of a time: what repeating cannot average away, such as where a binary lies in memory
    systematic_of_gain: float = 0.02  # of the gain: different programs react differently to a busy machine
    search_timing: Precision = (0.25, 6, 1 / 7, 1 / 4)  # it needs only a decision
    confirmation_timing: Precision = (0.08, 9, 1 / 5, 1 / 2)  # its figure is reported
    best_timing: Precision = (0.045, 12, 2 / 3, 1)  # its figure gets quoted

    # The original's runs
    baseline_runs: int = 4  # on the first input, to see its jitter; two on the others show whether they repeat
    parallel_cpu: float = 1.2  # CPU time over elapsed time that shows threads or processes too brief to be seen
    rounding_noise: float = 1e-6  # an error between two of its runs that is put down to the order of a sum
    short_run: float = 0.02  # seconds under which start-up blurs a timing
    original_seconds: float = 600  # its time limit, which only has to catch a hang
    original_output: int = 4 << 30  # bytes, so that a runaway original does not fill the disk

    # Time limits, as multiples of the original's time
    time_allowance: float = 3  # a variant that is so much slower is of no use, whatever else it does
    first_grace: float = 0.2  # seconds added beside other jobs: few, since a time-out is tried again alone
    instrumented_slowdown: float = 30  # covers a switchable, canary or sanitized build
    valgrind_slowdown: float = 150  # about twice the worst seen; it covers a build for gcov too

    # The profile and the switchable binary
    watched_loops: int = 100  # in the model of work, since each makes the switchable binary larger
    most_callers: int = 2  # under which one loop is tried, since each adds ladders
    least_explained: float = 0.1  # gcov's estimate is rough, but never this small a part of the true count
    most_unswitchable: int = 4  # loops left out of a failing switchable binary, since finding each takes builds

    @property
    def enough_inputs(self) -> int:
        """So many test inputs show a share as high as the confidence. Fewer training inputs get derived ones."""
        return math.ceil(math.log(1 - self.promise_confidence) / math.log(self.promise_confidence))

    @property
    def watched_share(self) -> float:
        """A colder loop stays slight even when only a notable share of the work is left."""
        return self.slight_share * self.notable_share


SETTINGS = Settings()
