"""The numbers that steer a tune, each with its reason.

A gain is the logarithm of a speedup, so 0.02 is about 2%. Errors are shares of the bound unless a line says otherwise.
"""

from dataclasses import dataclass

# When a timing stops: half the interval's width that is aimed at, and the fewest pairs; then, as shares of the config's
# `max_pairs`, those after which a wider interval will do, and the most.
Precision = tuple[float, int, float, float]


@dataclass(frozen=True)
class Settings:
    # The promise
    promise_confidence: float = 0.9  # of the promise, and of the room that a variant leaves for other inputs
    enough_inputs: int = 22  # so many show a share of 90% at that confidence; fewer training inputs get derived ones
    chain_gains: tuple[float, ...] = (0.3, 0.6, 0.8, 0.92, 1)  # of the greatest; closer where failure is likely
    risk_of_gain: float = 0.3  # added to the boldest of a chain, so that at like errors a milder variant goes first
    timed_inputs: int = 4  # an input needs three pairs or more, so more inputs would only lengthen each timing
    audited_errors: int = 2  # stored ones that a command measures again before it trusts the rest

    # The rounds of `auto`
    ladders_a_loop: int = 3  # that are climbed, of all that were probed in their middle
    probing_share: float = 0.35  # of the runs that a budget has left, since what they find must still be raced
    hard_inputs: int = 3  # on which an edit is tried before a variant that holds it is raced
    most_solves: int = 4  # of the model in one round, each followed by trials of what it chose
    budgets: tuple[float, ...] = (0.125, 0.25, 0.5, 1, 1.3, 2)  # of the room left; over 1, of the bound: the model errs
    least_progress: float = 1 / 3  # of an edit's price: a smaller gain does not pay for a race, a count and the gates
    workers_a_race: int = 8  # a race mostly ends within so many inputs, so further workers take another variant
    patience: tuple[int, int] = (2, 6)  # rounds in a row that may find nothing, without a budget and with one
    short_body: int = 60  # instructions an iteration: under this, an edit can cost as much as it saves
    retiming_growth: float = 1.3  # of the speedup: then a timing can show how much time no count explains
    spare_bound: float = 0.4  # what edits usually gain from a whole bound, to weigh options that leave some of it

    # The paper's searches
    least_speedup: float = 1.003  # a smaller one is not worth an edit, even on an exact clock
    least_counted_speedup: float = 1.01  # the count of work is only a model, so it must promise more
    timeable_gains: float = 5  # a few timed pairs seldom tell a gain of fewer minimum gains than this from none
    exhaustive_batch: int = 64  # combinations screened at once: enough to keep the workers busy
    affordable_combinations: int = 125  # for `hybrid` with no budget: three loops at four rates

    # Confirming what a search found
    milestone_pause: float = 5  # times what confirming takes: then the leader is confirmed, so that Ctrl-C has a result
    valgrind_inputs: int = 2  # the fewest of a finalist's, even where one runs every edit
    front_points: int = 3  # each costs the gates and a timing
    front_gap: float = 1.15  # a point closer in speed to another adds nothing to the front
    timed_contributions: int = 3  # the best is timed without each edit only if it has so few, since each costs a build
    valgrind_share: float = 0.1  # of a budget: the most for one run under Valgrind
    reserve_factor: float = 1.3  # of the time that confirming should take, kept back from a budget

    # What the result says beside its figures
    hot_work: float = 0.5  # of the instructions: a loop this hot is left out altogether, to see what the bound allows
    omitted_loops: int = 3  # at most, since each costs some runs
    lax_bound: float = 2 / 3  # of the do-nothing error: by an RMS measure, nearly half the work could then go
    held_share: float = 1 / 3  # of that error: what the search is held to, which keeps most of the work's effect
    local_damage: float = 4  # times both the mean error and 3/4 of the bound; edges alone give a region 2 or 3 times
    busy_machine: float = 0.2  # of all cores, taken by others during a timing: then caches and clocks are shared too

    # Timing; docs/timing.md derives the interval
    confidence: float = 0.99  # a tune times hundreds of variants, so 95% would let several through by luck
    trim: float = 0.2  # of the ratios at each end, since a disturbed run is an outlier
    least_pairs_per_input: int = 3  # fewer say almost nothing about that input's variance
    systematic: float = 0.01  # of a time: what repeating cannot average away, such as where a binary lies in memory
    systematic_of_gain: float = 0.02  # of the gain: different programs react differently to a busy machine
    search_timing: Precision = (0.25, 6, 1 / 7, 1 / 4)  # it needs only a decision
    test_timing: Precision = (0.12, 6, 1 / 6, 1 / 3)  # it only shows that the gain carries over
    confirmation_timing: Precision = (0.08, 9, 1 / 5, 1 / 2)  # its figure is reported
    best_timing: Precision = (0.045, 12, 2 / 3, 1)  # its figure gets quoted
    count_tolerance: float = 0.01  # two instruction counts of a threaded original must agree so closely
    wide_interval: float = 0.12  # the best variant's interval gets a warning beyond this

    # The original's runs
    baseline_runs: int = 4  # on the first input, to see its jitter; two on the others show whether they repeat
    parallel_cpu: float = 1.2  # CPU time over elapsed time that shows threads or processes too brief to be seen
    rounding_noise: float = 1e-6  # an error between two of its runs that is put down to the order of a sum
    short_run: float = 0.02  # seconds under which start-up blurs a timing
    long_run: float = 5  # seconds over which a tune, with its runs under Valgrind, takes hours
    noisy_jitter: float = 0.25  # a spread of its times at which small gains go unseen
    original_seconds: float = 600  # its time limit, which only has to catch a hang
    original_output: int = 4 << 30  # bytes, so that a runaway original does not fill the disk

    # Time limits, as multiples of the original's time
    time_allowance: float = 3  # a variant that is so much slower is of no use, whatever else it does
    first_grace: float = 0.2  # seconds added beside other jobs: few, since a time-out is tried again alone
    instrumented_slowdown: float = 30  # covers a switchable, canary or sanitized build
    coverage_slowdown: float = 100  # covers atomic counters in a build without inlining
    valgrind_slowdown: float = 150  # about twice the worst seen

    # The profile and the switchable binary
    watched_loops: int = 100  # in the model of work, since each makes the switchable binary larger
    watched_share: float = 0.0005  # a colder loop stays cold even after a speedup of 20
    watched_branches: int = 24  # `if`s that always went one way; each costs a trial
    branch_share: float = 0.005  # a colder one would not earn its place in a patch even after a speedup of 5
    sure_share: float = 0.05  # a caller that holds less of the work, or an `if`, is not worth a ladder or a hint
    nearly_all: float = 0.97  # of a loop's work: limiting an edit to a caller that holds more would change nothing
    most_callers: int = 2  # under which one loop is tried, since each adds ladders
    hot_unit: float = 0.01  # of executed lines: such a unit is worth compiling again to weigh its lines
    listed_gap: float = 0.01  # of the run: a smaller part outside the profile is start-up
    warned_gap: float = 0.1  # and a part this large could hold a loop worth perforating
    least_explained: float = 0.1  # gcov's estimate is rough, but never this small a part of the true count
    switch_instructions: int = 20  # added to an iteration of a loop that is switched on, for its time limit
    slower_than_counted: float = 1.5  # times an idle run's CPU time; a busy spell of the machine can add a third
    most_unswitchable: int = 4  # loops left out of a failing switchable binary, since finding each takes builds


SETTINGS = Settings()
