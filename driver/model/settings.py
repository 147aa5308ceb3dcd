"""The numbers that steer a tune, each with its reason.

A gain is the logarithm of a speedup, so 0.02 is about 2%. Errors are shares of the bound unless a line says otherwise.
"""

from dataclasses import dataclass

# When a timing stops: half the interval's width that is aimed at, and the fewest pairs; then, as shares of the config's
# `max_pairs`, those after which a wider interval will do, and the most.
Precision = tuple[float, int, float, float]


@dataclass(frozen=True)
class Settings:
    # Sharing out the workers
    long_guesses: float = 0.75  # of the places beyond two: the most that slow guesses hold, as needed jobs then wait
    places_a_whole_guess: int = 8  # for each so many, one waiting step is guessed on every input and not on one
    scouted_places: int = 4  # with fewer, a search keeps them busy by itself, and a scout would only cost CPU time

    # Testing perforations one at a time
    least_speedup: float = 1.003  # a smaller one is not worth an edit, even on an exact clock
    least_counted_speedup: float = 1.01  # the count of work is only a model, so it must promise more
    timeable_gains: float = 5  # a few timed pairs seldom tell a gain of fewer minimum gains than this from none
    exhaustive_batch: int = 64  # combinations screened at once: enough to keep the workers busy

    # Choosing the next step of `auto`
    typical_input: float = 1 / 3  # of a loop's mean iterations: an input that runs fewer cannot stand for the others
    sure_share: float = 0.05  # a loop this hot is tried before any step is taken, so that no budget passes it over
    least_gain: float = 0.004  # a higher rung that saves less is not worth its trial
    free_error: float = 0.02  # charged to every step, so that one which adds no error has a finite worth
    hurried_free_error: float = 0.1  # the same within a budget, where large gains must come before cheap ones
    least_saving: float = 0.1  # of a loop: the estimate for a change of ladder, which may gain in other ways
    same_share: float = 1.001  # rungs whose kept shares are within this ratio count as equal
    futile_tries: int = 3  # a ladder is given up after so many rungs that gain nothing
    free_step_skip: int = 1  # rungs passed over after a step that added no error, to save trials
    second_chance_share: float = 0.1  # loops this hot are tried again, since other edits may have hidden their error
    gain_near_memory_errors: float = 0.02  # once Valgrind has objected, each new loop may cost several of its runs
    gain_on_suspect: float = 0.05  # and a loop that it objected to is the likeliest to do so

    # What an edit must gain to stay in the result of `auto`
    edit_price: float = 2 / 3  # of the config's `min_gain`: less is within a timing's noise, and not worth a review
    unguarded_edit_price: float = 0.3  # a gain: where doing nothing meets the bound, the error shows no edit's risk
    error_price: float = 0.06  # on top of that, for an edit that takes the whole bound

    # Checking and revisiting in `auto`
    first_milestone: float = 1.25  # the speedup at which Valgrind first looks, so that a short budget has a result
    milestone_growth: float = 3  # it looks again when the speedup has grown so many times, since it is slow
    milestone_trials: int = 100  # or after so many trials, which cost about as much, given `confirm_growth`
    unchecked_targets: int = 5  # or after so many new targets once it has objected, to keep the halving short
    worth_changing: float = 1.04  # another variant must be predicted this much faster to pay for its checks
    revisits: int = 80  # steps tried in revisiting with no budget: enough to revisit each edit of a usual patch
    worth_revisiting: float = 0.03  # a target with less error has too little to give back
    lower_rung_error: float = 0.7  # of its error, guessed to remain when a target goes down a rung

    # Correcting the count of work
    worth_timing: float = 1.3  # the predicted speedup since the last timing at which a timing can check it
    worth_counting: float = 1.02  # a doubtful edit that promises less does not pay for counting its instructions
    quick_variant: float = 0.3  # of the original's time: under this, counting two variants is cheap enough
    short_body: int = 60  # instructions an iteration: under this, an edit can cost as much as it saves
    timing_doubt: float = 1.5  # divides two timings' spread, to give the shortfall that is put down to noise
    fixed_time_shows: float = 0.5  # of the original's time: under this, a shortfall is put down to start-up

    # The margin under the bound
    unseen_inputs: int = 3  # the variant should hold on the mean of so many new inputs
    deviations: float = 1.3  # standard deviations of room, which is about 90% on one side
    least_margin: float = 0.03  # of the error, since a few inputs can agree by luck
    one_input_margin: float = 0.1  # of the error, where no scatter can be seen
    telling_error: float = 0.2  # smaller errors say little about the scatter of those near the bound
    small_edit: float = 0.25  # of the error: a step that moves it less shows mostly noise
    recent_steps: int = 9  # scatters remembered, since the scatter changes as the variant grows
    recent_tries: int = 30  # the same for the noise of small edits, of which there are more

    # Confirming what a search found
    first_confirmation: float = 1.1  # a search's milestone is confirmed from this speedup, so a stop has a result
    confirm_growth: float = 1.15  # and again when it has grown so many times, since confirming is slow
    clear_speedup: float = 1.2  # a smaller one may be luck, so it must pass two fresh timings
    tie: float = 1.03  # a variant that times less far ahead of the best is not worth confirming
    steps_back: int = 8  # of the search, tried on the test inputs when its result fails there
    near_misses: int = 3  # variants timed when none leaves a margin under the bound
    sparse_front: int = 3  # up to so many points, the front is worth extra timings and memory checks
    full_front: int = 5  # more points than this tell the user little
    front_gap: float = 1.15  # a point closer in speed to another adds nothing to the front
    timed_contributions: int = 3  # the best is timed without each edit only if it has so few, since each costs a build

    # What the result says beside its figures
    hot_work: float = 0.5  # of the instructions: a loop this hot is left out altogether, to see what the bound allows
    lax_bound: float = 2 / 3  # of the do-nothing error: by an RMS measure, nearly half the work could then go
    omitted_loops: int = 3  # at most, since each costs a run of every input
    telling_bound: float = 0.25  # of the do-nothing error: the bound to suggest, which keeps most of the work's effect
    local_damage: float = 4  # times both the mean error and 3/4 of the bound; edges alone give a region 2 or 3 times
    busy_machine: float = 0.2  # of all cores, taken by others during a timing: then caches and clocks are shared too

    # Planning within a budget
    usual_valgrind_slowdown: float = 40  # to guess what a confirmation costs before one has been made
    usual_callgrind_slowdown: float = 12  # to guess what counting a variant's instructions costs
    confirmation_runs: int = 60  # of the original's length, for the timings of that guess
    reserved_confirmations: float = 1.5  # times the slowest one, kept back so that the last step can be confirmed
    timing_allowance: float = 0.8  # of the time left, for a timing that must end before the budget does
    usual_pairs: int = 9  # of a search's timing, to estimate an exhaustive search
    affordable_combinations: int = 125  # for `hybrid` with no budget: three loops at four rates
    endless_seconds: int = 30 * 86_400  # an exhaustive search that would take longer is refused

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
    memcheck_patience: float = 2  # of the original's check: longer means that it is busy reporting errors

    # The profile and the switchable binary
    watched_loops: int = 100  # in the model of work, since each makes the switchable binary larger
    watched_share: float = 0.0005  # a colder loop stays cold even after a speedup of 20
    watched_branches: int = 24  # `if`s that always went one way; each costs a trial
    branch_share: float = 0.005  # a colder one would not earn its place in a patch even after a speedup of 5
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
