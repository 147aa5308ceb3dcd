"""The overview of a result: the ranked table, the other candidates' outcomes, warnings and the next commands."""

from collections import Counter
from collections.abc import Iterator

from looppunch.driver.base.words import counted, first_few
from looppunch.driver.model.result import Result, Variant
from looppunch.driver.report import wording
from looppunch.driver.report.blocks import Block, Table, cell, code, heading, paragraph, table, warnings
from looppunch.driver.report.terminal import print_blocks
from looppunch.driver.report.text import shell_word
from looppunch.driver.report.trials import loop_of

MOST_ROWS = 10


def print_result(result: Result) -> None:
    print_blocks(overview(result))


def overview(result: Result, most: int = MOST_ROWS) -> Iterator[Block]:
    """Beyond the first `most` confirmed variants, only the front and the best are listed."""
    for each in (result, *result.also):
        yield heading(f"Bound {each.describe(each.error_bound)}: {search_summary(each)}")
        yield from _ranking(each, most)
        yield from _other_candidates(each)
        yield from hints(each)
        yield from warnings(each.warnings)
        yield heading(headline(each))
        if each.best:
            yield from about_best(each, each.variant(each.best))
        yield from map(paragraph, each.advice)
    yield heading("Next")
    yield code("\n".join(_next_commands(result)))


def search_summary(result: Result) -> str:
    tried = counted(len(result.variants), "variant")
    return f"{tried} tried by the {result.search} search" + " (--paper)" * result.paper


def cost(result: Result) -> str:
    spent = result.cost
    counts = counted(spent.builds, "build"), counted(spent.runs, "run"), counted(spent.valgrind_runs, "Valgrind run")
    return f"{spent.seconds:.0f} s: {', '.join(counts)}"


def headline(result: Result) -> str:
    if not result.best:
        return "No variant was confirmed before the tune stopped" if result.stopped else "No variant met the bound"
    best = result.variant(result.best)
    figures = f"{wording.speedup(best)}, {wording.error_word(result)} {result.describe(best.error)}"
    no_patch = "" if best.perforations else f". No patch: use these options: {wording.options(best.options)}"
    return f"Best: {best.id}, {figures}{no_patch}"


def about_best(result: Result, best: Variant) -> Iterator[Block]:
    """Yield the promise, what a patch gains over options alone, the figures, and the callers that were never run."""
    if result.promise:
        yield paragraph(wording.promise(result.promise, result.share), "strong")
    if best.options and (said := _options_summary(result, best)):
        yield paragraph(said)
    yield paragraph(_best_summary(result, best))
    for each in best.test.measures if best.test and best.test.measures else best.measures:
        yield paragraph(f"{each.name}, at worst{f' ({each.input})' * bool(each.input)}: {each.text}.")
    if result.unrun_callers:
        yield paragraph("The patch also changes these callers, which no training input ran:")
        rows = [(edit, first_few(names, MOST_ROWS)) for edit, names in result.unrun_callers.items()]
        yield table(("edit", "callers"), rows)


def hints(result: Result) -> Iterator[Block]:
    if result.hints:
        yield heading("Settings that cost time")
        yield paragraph(
            "The program probably has an option for each of these. List those under [options], or let the search "
            'override them with allow = ["else", "then"] under [loops].'
        )
        yield code("\n".join(result.hints[:MOST_ROWS]))


def _options_summary(result: Result, best: Variant) -> str:
    gain = result.patch_gain
    gained = f"{gain.speedup:.2f}× ({gain.speedup_low:.2f}–{gain.speedup_high:.2f})" if gain else ""
    if not best.perforations:
        return f"The best patch gained {gained} over these options, which is within the noise." * bool(gain)
    sentence = f"Run it with {wording.options(best.options)}. "
    if not result.options_only:
        return sentence + "No options were confirmed without a patch."
    plain = result.variant(result.options_only)
    sentence += f"With no patch, the best is {plain.id}, {wording.options(plain.options)}, at {wording.speedup(plain)}"
    return sentence + (f"; the patch gains {gained} over that." if gain else ".")


def _best_summary(result: Result, best: Variant) -> str:
    """Describe the best variant's worst input, its test figures, the measure and the clock."""
    sentences = []
    if len(best.errors) > 1:
        sentences.append(
            f"Its worst training input is {wording.worst_input(best)}, at {result.describe(best.worst_error)}."
        )
    if best.derived_errors:
        worst = result.describe(max(best.derived_errors.values()))
        sentences.append(f"The worst of {counted(len(best.derived_errors), 'derived input')} is at {worst}.")
    if test := best.test:
        gain = f"{wording.times(test.speedup)}, " if test.speedup else ""
        worst = f"; the worst is {wording.worst_input(test)}, at {result.describe(test.worst_error)}"
        sentences.append(
            f"On {counted(len(result.test_inputs), 'test input')}: {gain}{wording.error_word(result)} "
            f"{result.describe(test.error)}{worst * (len(test.errors) > 1)}."
        )
    if region := wording.worst_region_of(best.region, best.test.region if best.test else None):
        sentences.append(f"Its worst region, at {result.describe(region.error)}, is {wording.place_of_region(region)}.")
    if (omitted := result.do_nothing) and omitted.error and best.error is not None:
        loops = ", ".join([omitted.loop, *omitted.others])
        sentences.append(
            f"Its error is {100 * best.error / omitted.error:.3g}% of that of leaving out {loops} altogether."
        )
    if best.gates:
        sentences.append(f"It passed {wording.gates(best.gates)}.")
    if result.measures:
        sentences.append(f"Compared: {result.measures}.")
    if result.clock:
        few = f", on {len(best.samples)} of the inputs" * (len(best.samples) < len(best.errors))
        sentences.append(f"Speedups are from {wording.CLOCKS.get(result.clock, result.clock)}{few}.")
    return " ".join(sentences)


def ranked_table(result: Result, variants: list[Variant]) -> Table:
    front = set(result.front)
    rows = [
        (
            cell(("*" if each.id == result.best else "") + ("+" if each.id in front else ""), tone="good"),
            cell(each.id, tone="good" if each.id == result.best else ""),
            f"{each.score:.2f}" if each.score else "-",
            wording.speedup(each),
            result.describe(each.error),
            result.describe(each.worst_error),
            wording.cell_for_test(result, each),
            cell(*wording.settings(each)),
        )
        for each in variants
    ]
    return table(
        ("", "id", ">score", "speedup", f">{wording.error_word(result)}", ">worst", ">test", "perforations"), rows
    )


def _ranking(result: Result, most: int) -> Iterator[Block]:
    confirmed = [each for each in result.variants if each.verdict == "ok"]
    always = {*result.front, result.best, result.options_only}
    shown = [each for place, each in enumerate(confirmed) if place < most or each.id in always]
    if shown:
        yield ranked_table(result, shown)
        yield paragraph("* the best   + on the front   worst: the worst training input", "faint")
        rest = Counter(each.verdict for each in result.variants) - Counter(each.verdict for each in shown)
        if rest:
            tally = ", ".join(f"{number:,} {verdict}" for verdict, number in rest.most_common())
            yield paragraph(f"Not listed: {tally}.", "faint")
    yield paragraph(f"The tune took {cost(result)}.", "faint")


def _other_candidates(result: Result) -> Iterator[Block]:
    chosen = set(map(loop_of, result.variant(result.best).perforations)) if result.best else set()
    if others := [each for each in result.candidates if each.loop not in chosen]:
        yield heading("The other candidates" if chosen else "The candidates")
        yield table(("loop", ">share", "outcome"), [(each.loop, f"{each.share:.0%}", each.outcome) for each in others])


def _next_commands(result: Result) -> Iterator[str]:
    name = "best" if result.best else next((each.best for each in result.also if each.best), None)
    if name:
        yield from (f"looppunch show {name}", f"looppunch diff {name}", f"looppunch generate {name} -o perforated")
    elif result.candidates:
        yield f"looppunch show {shell_word(result.candidates[0].loop)}"
    yield "looppunch report -o report.html" if result.variants else "looppunch profile"
