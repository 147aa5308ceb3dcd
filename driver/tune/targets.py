"""What a search may edit while the program runs with some options: the profile, the candidates and their offers."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import Literal

from looppunch.driver.build.inputs import Input, sample_of
from looppunch.driver.model.config import Choices
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.profile.audit import trace_original
from looppunch.driver.profile.callers import partial_callers
from looppunch.driver.profile.callgrind import profile_with_callgrind
from looppunch.driver.profile.model import Profile, is_wanted, matches
from looppunch.driver.profile.trace import Trace
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.search.space import Space, ladders_of, singles_of
from looppunch.driver.tune.original import Original
from looppunch.rewriter.transforms.registry import STRATEGIES, Offer
from looppunch.rewriter.transforms.spec import Perforation

Profiler = Literal["gcov", "callgrind"]

CALLERS = "@"  # in `ban`, it stands for every edit that is limited to a caller


class Targets:
    """No search changes the `pins`. With `paper`, a loop that checks its data is searched like any other."""

    def __init__(
        self, original: Original, choices: Choices = (), pins: Variant = frozenset(), *, paper: bool = False
    ) -> None:
        self.original, self.choices, self.pins, self.paper = original, choices, pins, paper
        self._session, self._catalog, self._settings = original.session, original.catalog, original.config.loops

    def profile_by(self, profiler: Profiler, meanwhile: Callable[["Targets"], None] | None = None) -> Profile:
        """If Callgrind has yet to check gcov's counts, `meanwhile` is called with the targets of a draft."""
        session, inputs = self._session, [each.under(self.choices) for each in self.original.project.train]

        def take() -> Profile:
            units = session.layouts()
            session.progress.stage(f"Profiling with {profiler}")
            if profiler == "callgrind":
                return profile_with_callgrind(session.host, units, jobs=session.jobs)
            return self._count_and_trace(inputs, meanwhile)

        details = profiler, list(self._catalog.targets), self._settings.allow, sorted(each.target for each in self.pins)
        with session.phase("profile"):
            profile = self.original.cache.profile(inputs, details, Profile, take)
        session.analyse(profile.watched)
        for note in profile.notes:
            self.original.warn(note)
        return profile

    def _count_and_trace(self, inputs: Sequence[Input], meanwhile: Callable[["Targets"], None] | None) -> Profile:
        """Callgrind takes a place in the queue. It starts at once only where it holds up no other work."""
        session, traces = self._session, list[Trace | str]()
        trace = partial(trace_original, session.host, sample_of(inputs), self.original.valgrind_seconds)
        start = cache(lambda: session.queue.start(lambda: traces.append(session.queue.run(trace, trace))))
        if session.jobs > (2 if meanwhile else 1):
            start()

        def get_trace(draft: Profile | None) -> Trace | str:
            if not start().ended and meanwhile and draft:
                targets = Targets(self.original, self.choices, self.pins, paper=self.paper)
                targets.profile = draft
                meanwhile(targets)
            session.queue.join(start())
            if error := start().error:
                raise error
            return traces[0]

        return self.original.gcov.profile(inputs, self._editable, get_trace)

    def take_profile(self, meanwhile: Callable[["Targets"], None]) -> None:
        if "profile" not in vars(self):
            self.profile = self.profile_by("gcov", meanwhile)

    @cached_property
    def profile(self) -> Profile:
        return self.profile_by("gcov")

    def _editable(self, names: Sequence[str], branches: Mapping[str, bool | None]) -> list[str]:
        self._session.analyse(names)
        editable = (name for name in names if not self.original.refusal(name))
        pinned = {each.target for each in self.pins}
        return [name for name in editable if name in pinned or self._allowed(self._changing(name, branches))]

    def _changing(self, name: str, branches: Mapping[str, bool | None]) -> list[Offer]:
        """Return a target's offers; for an `if`, only the one that sends it the way that it never went."""
        offers, value = self._catalog.targets[name].offers, branches.get(name)
        return [each for each in offers if value is None or STRATEGIES[each.strategy].condition_value != value]

    def _allowed(self, offers: Sequence[Offer]) -> list[Offer]:
        return [
            e for e in offers if STRATEGIES[e.strategy].condition_value is None or e.strategy in self._settings.allow
        ]

    def wanted(self, profile: Profile) -> list[str]:
        """Return the targets that ran and that the config lets us touch, the largest share first."""
        settings, targets = self._settings, self._catalog.targets
        for key, patterns in (("include", settings.include), ("exclude", settings.exclude)):
            for pattern in (each for each in patterns if not any(matches(each, t) for t in targets.values())):
                self.original.warn(
                    f"loops.{key}: {pattern!r} matches no loop, function or file; `looppunch loops` lists them."
                )
        return [name for name in profile.loops if name in targets and is_wanted(targets[name], settings)]

    def candidates(self, profile: Profile) -> list[str]:
        """Return the hot loops. Refused ones are listed too, so that none goes unmentioned, but take no place."""
        chosen: list[str] = []
        for name in self.wanted(profile):
            is_full = sum(not self.original.refusal(each) for each in chosen) >= self._settings.max_candidates
            if profile.loops[name].share >= self._settings.min_share and not is_full and name not in profile.branches:
                chosen.append(name)
        return chosen

    @cached_property
    def searchable(self) -> list[str]:
        """The candidates that are not refused."""
        return [name for name in self.candidates(self.profile) if not self.original.refusal(name)]

    def data_check(self, name: str) -> str | None:
        """Return the place of a check of its data that keeps edits from a loop, if there is one."""
        check = None if name in self.profile.branches else self.profile.checks.get(name)
        return check.where if check and not self.paper and "skipping-checks" not in self._settings.allow else None

    def offers(self, name: str) -> list[Offer]:
        """Return what a search may do to a target: nothing that is banned or left alone, and nothing if pinned."""
        if any(each.target == name for each in self.pins) or self.data_check(name):
            return []
        offers = self._allowed(self._changing(name, self.profile.branches))
        if shape := self._catalog.targets[name].shape:
            offers = [each for each in offers if STRATEGIES[each.strategy].is_promising(shape)]
        return [offer for offer in offers if self._settings.banned.isdisjoint([offer.strategy, *offer.repairs])]

    @cached_property
    def callers(self) -> dict[str, list[str]]:
        """For each hot candidate, the functions under which a part of its work is done, but not all."""
        found: dict[str, list[str]] = {}
        is_allowed = CALLERS not in self._settings.banned and not self.original.is_threaded
        for name in self.searchable if is_allowed else ():
            for caller in partial_callers(self.profile, self._catalog, name):
                start = self._catalog.function_start(caller)
                if not isinstance(start, str) and start[0] not in self._session.survey().generated:
                    found.setdefault(name, []).append(caller)
        return found

    def singles(self, *, paper: bool) -> list[Perforation]:
        """Return each searchable target's perforations at the paper's rates; with `paper`, only the paper's."""
        loops = self.profile.loops
        return [p for n in self.searchable for p in singles_of(n, self.offers(n), loops[n].trips, paper=paper)]

    def space(self, without: Collection[str] = ()) -> Space:
        """Return what `auto` chooses among."""
        profile, ladders = self.profile, []
        for name in self.wanted(profile):
            if name in profile.watched and name not in without and not self.original.refusal(name):
                ladders += ladders_of(name, self.offers(name), trips := profile.loops[name].trips)
                for caller in () if self.original.is_threaded else self.callers.get(name, ()):
                    ladders += ladders_of(name, self._caller_offers(name, caller), trips, caller)
        return Space(profile, tuple(ladders), self._settings.min_share, self._settings.max_candidates)

    def _caller_offers(self, name: str, caller: str) -> list[Offer]:
        target = self._catalog.targets[name]
        plain = (each for each in self.offers(name) if not each.repairs and STRATEGIES[each.strategy].under_callers)
        return [each for each in plain if not self._catalog.caller_refusal(target, each.strategy, caller)]

    def hints(self) -> Iterator[str]:
        """Yield a line for each costly `if` that tests a setting, and that the search does not send the other way."""
        profile = self.profile
        for name in self.wanted(profile):
            value, share = profile.branches.get(name), profile.loops[name].share
            if (
                value is None
                or share < SETTINGS.notable_share
                or name in profile.watched
                or self.original.refusal(name)
            ):
                continue
            if self._changing(name, profile.branches):
                condition, function = self._catalog.branch(name).condition.text, self._catalog.targets[name].function
                went = str(value).lower()
                yield f"{name}, in {function}: `{condition}` was always {went}, at {share:.0%} of the work"
