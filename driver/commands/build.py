"""`build`: compiles many variants at once. Each gets a folder with its binaries, its patch and its log."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from looppunch.driver.base.errors import UsageError
from looppunch.driver.base.files import PathLike, remove, write_whole
from looppunch.driver.base.progress import Progress
from looppunch.driver.build.build_dir import BuildSpec
from looppunch.driver.commands.arguments import command
from looppunch.driver.execute.session import Options, Session, open_session
from looppunch.driver.measure.export import ExportJob
from looppunch.driver.model.config import Choices
from looppunch.driver.report import wording
from looppunch.driver.report.formats import csv_text
from looppunch.driver.storage.output_dir import OutputDir, note_output
from looppunch.driver.storage.variants import in_order, latest_result, save, tune_of_best
from looppunch.driver.trees.applied import patch_from_tree, patched_files
from looppunch.driver.trees.folders import MANIFEST, replacing, require_replaceable
from looppunch.driver.trees.selection import Selection
from looppunch.driver.trees.sources import Sources
from looppunch.driver.trees.sweep import OFF, sweep_specs
from looppunch.driver.tune.measurer import Measurer
from looppunch.driver.tune.original import Original
from looppunch.driver.tune.summary import finite
from looppunch.driver.tune.targets import Targets
from looppunch.driver.tune.verdict import Criteria
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.errors import Refused
from looppunch.rewriter.transforms.spec import Perforation, parse_spec

INDEX, TABLE = "builds.json", "builds.csv"
FIGURES = ("error", "quality", "within", "speedup", "speedup_low", "speedup_high", "failure")


@dataclass(frozen=True)
class BuiltVariant:
    """`problem` is None if it built. `compiled` and `reused` count object files; paths are relative to the batch.

    The figures are over the training inputs, if it was measured. `failure` says why it could not be.
    """

    id: str
    perforations: list[str]
    problem: str | None
    binaries: list[str]
    patch: str
    log: str
    seconds: float = 0
    compiled: int = 0
    reused: int = 0
    error: float | None = None
    quality: float | None = None
    error_text: str = "-"
    within: bool | None = None
    speedup: float | None = None
    speedup_low: float | None = None
    speedup_high: float | None = None
    failure: str | None = None
    options: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Batch:
    folder: Path
    variants: list[BuiltVariant]
    measured: bool = False

    @property
    def failures(self) -> list[BuiltVariant]:
        return [each for each in self.variants if each.problem]

    def to_json(self) -> str:
        entries = [asdict(each) | {"ok": not each.problem} for each in self.variants]
        return json.dumps({"schema": 1, "folder": str(self.folder), "variants": entries})

    def to_csv(self) -> str:
        """Return a row for each variant, with each loop's setting and rate in columns of their own."""
        edits = [{edit.target: edit for edit in map(parse_spec, each.perforations)} for each in self.variants]
        loops = list(dict.fromkeys(loop for each in edits for loop in each))
        rows = [
            vars(each)
            | {"perforations": " ".join(each.perforations), "options": wording.options(each.options)}
            | {loop: own[loop].setting if loop in own else OFF for loop in loops}
            | {f"{loop} rate": float(own[loop].amount) if loop in own else 0 for loop in loops}
            for each, own in zip(self.variants, edits, strict=True)
        ]
        settings = [column for loop in loops for column in (loop, f"{loop} rate")]
        options = ["options"] * any(each.options for each in self.variants)
        return csv_text(["id", "perforations", *settings, *FIGURES * self.measured, "problem", *options], rows)


@command
def build(
    variants: Sequence[str] = (),
    *,
    loops: Sequence[str] = (),
    sweep: Sequence[str] = (),
    front: bool = False,
    every: bool = False,
    measure: bool = False,
    output: PathLike | None = None,
    root: PathLike = ".",
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Batch:
    """Compile `variants`, one variant of the SPECs in `loops`, the `front`, and `every` candidate at each rate.

    `sweep` has loops with several settings each, as in `a.c:7=off,0.5`, which are crossed. With `measure`, each
    variant is run and timed too.
    """
    root = Path(root).resolve()
    selections = [Selection(root, name) for name in variants] + ([Selection(root, specs=loops)] if loops else [])
    selections += [Selection(root, specs=specs) for specs in sweep_specs(sweep)]
    if not (selections or front or every):
        raise UsageError("name what to build: `best`, ids, --loop SPEC, --sweep, --front or --all")
    folder = Path(root, output).resolve() if output else OutputDir.of(root).folder / "builds"
    if folder == root or folder.is_file():
        raise UsageError(f"{folder} cannot take the builds. Name a folder of their own")
    for selection in selections:
        selection.files()
    if output:
        note_output(root, folder)
        folder.mkdir(parents=True, exist_ok=True)
    with open_session(root, Options({}, jobs, scheduler, False, progress)) as session:
        if front:
            names = latest_result(session.store).front or tune_of_best(session.store).front
            selections += [Selection(root, name) for name in names]
        survey = session.survey(for_profile=every)
        sources = Sources(survey.catalog, survey.generated)
        config = session.config
        chosen = [(e.resolve(sources), config.choices(e.saved.values(config) if e.saved else {})) for e in selections]
        session.progress.warn(*(warning for each in selections for warning in each.warnings()))
        if every:
            targets = Targets(Original(session), paper=True)
            for name in targets.candidates(targets.profile):
                if refusal := targets.original.refusal(name):
                    session.progress.say(f"Note: {name} is refused: {refusal}")
            chosen += [([each], ()) for each in targets.singles(paper=True)]
        batch = _build_batch(session, chosen, folder)
        if measure:
            original = Original(session)
            session.progress.stage("Measuring variants", len(batch.variants))
            batch = Batch(folder, [_measured(original, each) for each in batch.variants], measured=True)
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / INDEX, batch.to_json().encode())
    write_whole(folder / TABLE, batch.to_csv().encode())
    return batch


def _measured(original: Original, built: BuiltVariant) -> BuiltVariant:
    """Return a variant with its error and its speed, whether or not it is within the bound."""
    measurer, variant = Measurer(original, tuple(built.options.items())), frozenset(map(parse_spec, built.perforations))
    accuracy, train = original.config.accuracy, original.project.train
    if built.problem:
        return built
    original.clock  # noqa: B018 (it raises if the original's output cannot be measured)
    measured, _ = measurer.errors(variant, Criteria(), train, anew=True)
    measured.failure = measured.failure or original.prove_edits_run(original.spec(variant))
    if not measured.failure:
        measurer.time(variant, measured, train, "confirmation", anew=True)
    original.session.progress.advance()
    if measured.failure or not (speed := measured.speed):
        return replace(built, failure=measured.failure.reason if measured.failure else None)
    within = not Criteria.of(original.config, accuracy.bound).is_missed(measured, len(train))
    built = replace(built, speedup=speed.speedup, speedup_low=speed.low, speedup_high=speed.high, within=within)
    error = measured.error
    return replace(built, error=error, quality=finite(accuracy.from_error(error)), error_text=accuracy.describe(error))


def _build_batch(session: Session, variants: Sequence[tuple[list[Perforation], Choices]], folder: Path) -> Batch:
    catalog, blobs = session.survey().catalog, session.workspace.blobs
    patched = patched_files(session.root)
    firsts = session.config.values()
    every = ((save(catalog, edits, None, choices, firsts=firsts), edits) for edits, choices in variants)
    saved = {each.id: (each, edits) for each, edits in every}
    known = set(session.store.names("variant"))
    session.store.put_documents(
        ("variant", name, each.to_bytes()) for name, (each, _) in saved.items() if name not in known
    )

    _require_replaceable(folder, saved, is_default=folder.is_relative_to(OutputDir.of(session.root).folder))

    def build_one(name: str) -> BuiltVariant:
        with replacing(folder / name) as place:
            return replace(build_into(place, name, in_order(saved[name][1])), options=saved[name][0].options)

    def build_into(place: Path, name: str, perforations: list[Perforation]) -> BuiltVariant:
        specs, patch, log = list(map(str, perforations)), f"{name}/variant.patch", f"{name}/build.log"
        try:
            edited = rewrite(catalog, perforations)
        except Refused as refusal:
            (place / "build.log").write_text(f"{refusal}\n")
            return BuiltVariant(name, specs, str(refusal), [], "", log)
        (place / "variant.patch").write_bytes(patch_from_tree(patched, catalog.sources, edited))
        exported = session.scheduler.run(ExportJob(BuildSpec.of(edited, blobs)))
        built, problem = exported.built, exported.built.problem
        ending = f"{problem}\n" if problem else ""
        (place / "build.log").write_text(f"$ {session.config.build}\n{built.log}\n{ending}")
        for path in (*exported.binaries, *exported.links):
            (place / path).parent.mkdir(parents=True, exist_ok=True)
        for path, data in exported.binaries.items():
            (place / path).write_bytes(data)
            (place / path).chmod(0o755)
        for path, text in exported.links.items():
            (place / path).symlink_to(text)
        session.progress.advance()
        binaries = [f"{name}/{path}" for path in exported.binaries]
        return BuiltVariant(name, specs, problem, binaries, patch, log, built.seconds, built.compiled, built.reused)

    session.progress.stage("Building variants", len(saved))
    return Batch(folder, session.each(build_one, list(saved)))


def _require_replaceable(folder: Path, names: Iterable[str], *, is_default: bool) -> None:
    index = folder / INDEX
    if index.exists() and not index.read_bytes().startswith(b'{"schema": 1, "folder": '):
        raise UsageError(f"{index} was not written by looppunch. Name a new folder")
    if (table := folder / TABLE).exists() and not table.read_bytes().startswith(b'"id","perforations",'):
        raise UsageError(f"{table} was not written by looppunch. Name a new folder")
    for name in names:
        if is_default and not (folder / name / MANIFEST).exists():  # from version 0.1.0, which kept no manifest
            remove(folder / name)
        require_replaceable(folder / name)
