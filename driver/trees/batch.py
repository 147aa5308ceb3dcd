"""Compile many variants at once. Each gets a folder with its binaries, its patch and its log."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from looppunch.driver.building.blobs import write_whole
from looppunch.driver.building.mirror import remove
from looppunch.driver.errors import UsageError
from looppunch.driver.home import Home
from looppunch.driver.measuring.jobs import Build
from looppunch.driver.measuring.workshop import Recipe
from looppunch.driver.saved import in_order, save
from looppunch.driver.session import Session
from looppunch.driver.trees.folders import MANIFEST, replacing, require_replaceable
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.patch import unified_diff
from looppunch.rewriter.spec import Perforation, Refused

INDEX = "builds.json"


@dataclass(frozen=True)
class BuiltVariant:
    """`problem` is None if it built. `compiled` and `reused` count object files; paths are relative to the batch."""

    id: str
    perforations: list[str]
    problem: str | None
    binaries: list[str]
    patch: str
    log: str
    seconds: float = 0
    compiled: int = 0
    reused: int = 0


@dataclass(frozen=True)
class Batch:
    folder: Path
    variants: list[BuiltVariant]

    @property
    def failures(self) -> list[BuiltVariant]:
        return [each for each in self.variants if each.problem]

    def to_json(self) -> str:
        entries = [asdict(each) | {"ok": not each.problem} for each in self.variants]
        return json.dumps({"schema": 1, "folder": str(self.folder), "variants": entries})


def build_batch(session: Session, variants: Sequence[Sequence[Perforation]], folder: Path) -> Batch:
    catalog, blobs = session.survey().catalog, session.workshop.blobs
    saved = {each.id: (each, variant) for variant in variants for each in [save(catalog, variant)]}
    known = set(session.store.names("variant"))
    session.store.put_documents(
        ("variant", name, each.to_bytes()) for name, (each, _) in saved.items() if name not in known
    )

    _require_replaceable(folder, saved, is_default=folder.is_relative_to(Home.of(session.root).folder))

    def build_one(name: str) -> BuiltVariant:
        with replacing(folder / name) as place:
            return build_into(place, name, in_order(saved[name][1]))

    def build_into(place: Path, name: str, perforations: list[Perforation]) -> BuiltVariant:
        specs, patch, log = list(map(str, perforations)), f"{name}/variant.patch", f"{name}/build.log"
        try:
            edited = rewrite(catalog, perforations)
        except Refused as refusal:
            (place / "build.log").write_text(f"{refusal}\n")
            return BuiltVariant(name, specs, str(refusal), [], "", log)
        (place / "variant.patch").write_bytes(unified_diff(catalog.sources, edited))
        built = session.executor.run(Build(Recipe.of(edited, blobs), fetch=True))
        problem = built.failure.reason if built.failure else None
        ending = f"{problem}\n" if problem else ""
        (place / "build.log").write_text(f"$ {session.config.build}\n{built.log}\n{ending}")
        for path in (*built.binaries, *built.links):
            (place / path).parent.mkdir(parents=True, exist_ok=True)
        for path, data in built.binaries.items():
            (place / path).write_bytes(data)
            (place / path).chmod(0o755)
        for path, text in built.links.items():
            (place / path).symlink_to(text)
        session.progress.advance()
        binaries = [f"{name}/{path}" for path in built.binaries]
        return BuiltVariant(name, specs, problem, binaries, patch, log, built.seconds, built.compiled, built.reused)

    session.progress.stage("Building variants", len(saved))
    batch = Batch(folder, session.each(build_one, list(saved)))
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / INDEX, batch.to_json().encode())
    return batch


def _require_replaceable(folder: Path, names: Iterable[str], *, is_default: bool) -> None:
    index = folder / INDEX
    if index.exists() and not index.read_bytes().startswith(b'{"schema": 1, "folder": '):
        raise UsageError(f"{index} was not written by looppunch. Name a new folder")
    for name in names:
        if is_default and not (folder / name / MANIFEST).exists():  # from version 0.1.0, which kept no manifest
            remove(folder / name)
        require_replaceable(folder / name)
