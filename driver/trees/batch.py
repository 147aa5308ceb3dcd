"""Compiles many variants at once. Each gets a folder with its binaries, its patch and its log."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from looppunch.driver.building.blobs import write_whole
from looppunch.driver.building.mirror import remove
from looppunch.driver.measuring.jobs import Build
from looppunch.driver.measuring.workshop import Recipe
from looppunch.driver.saved import in_order, save
from looppunch.driver.session import Session
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.patch import unified_diff
from looppunch.rewriter.spec import Perforation, Refused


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

    def build_one(name: str) -> BuiltVariant:
        perforations, place = in_order(saved[name][1]), folder / name
        remove(place)
        place.mkdir(parents=True)
        specs, patch, log = list(map(str, perforations)), f"{name}/variant.patch", f"{name}/build.log"
        try:
            edited = rewrite(catalog, perforations)
        except Refused as refusal:
            (folder / log).write_text(f"{refusal}\n")
            return BuiltVariant(name, specs, str(refusal), [], "", log)
        (folder / patch).write_bytes(unified_diff(catalog.sources, edited))
        recipe = Recipe.of(edited, blobs)
        built = session.executor.run(Build(recipe, fetch=True))
        problem = built.failure.reason if built.failure else None
        (folder / log).write_text(f"$ {session.config.build}\n{built.log}\n" + (f"{problem}\n" if problem else ""))
        for path, data in built.binaries.items():
            (place / path).parent.mkdir(parents=True, exist_ok=True)
            write_whole(place / path, data)
            (place / path).chmod(0o755)
        for path, text in built.links.items():
            (place / path).parent.mkdir(parents=True, exist_ok=True)
            (place / path).symlink_to(text)
        session.progress.advance()
        binaries = [f"{name}/{path}" for path in built.binaries]
        return BuiltVariant(name, specs, problem, binaries, patch, log, built.seconds, built.compiled, built.reused)

    session.progress.stage("Building variants", len(saved))
    batch = Batch(folder, session.each(build_one, list(saved)))
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / "builds.json", batch.to_json().encode())
    return batch
