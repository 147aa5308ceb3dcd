"""`report`: renders the last tune. It only reads the store, and so never waits for a tune."""

import re
from pathlib import Path
from typing import Literal

from looppunch.driver.base.errors import UsageError
from looppunch.driver.base.files import PathLike, write_whole
from looppunch.driver.commands.arguments import command
from looppunch.driver.model.result import Result
from looppunch.driver.report.formats import as_csv, as_markdown
from looppunch.driver.report.table import overview
from looppunch.driver.report.terminal import as_text
from looppunch.driver.report.text import printable_json
from looppunch.driver.storage.output_dir import OutputDir, note_output, our_files, stored
from looppunch.driver.storage.store import Store
from looppunch.driver.storage.variants import latest_result
from looppunch.driver.trees.freshness import changes_since

Format = Literal["table", "json", "csv", "md", "html"]

SUFFIXES: dict[str, Format] = {
    ".txt": "table",
    ".json": "json",
    ".csv": "csv",
    ".md": "md",
    ".markdown": "md",
    ".html": "html",
    ".htm": "html",
}
REPORT_START = re.compile(
    rb"""Bound .* tried by the |\{"schema":1,"bound":|"bound","rank","id",|# Loop perforation of """
    rb"""|<!doctype html>[^\0]*: loop perforation</title>"""
)


@command
def report(format: Format | None = None, *, output: PathLike | None = None, root: PathLike = ".") -> str:
    """Return the last tune's result, and write it to `output` if given. Its suffix is the default `format`."""
    home = Path(root).resolve()
    target = None if output is None else Path(root, output)
    if target and target.is_dir():
        raise UsageError(f"{target} is a folder; name a file, such as {target / 'report.html'}")
    format = format or (SUFFIXES.get(target.suffix.lower()) if target else "table")
    if not format:
        raise UsageError(
            f"the name {output} does not say which format to write. Choose --format table, json, csv, md or html"
        )
    with stored(home) as store:
        result = last_result(home, store)
        assert store
        text = _render(result, format, store)
    if target:
        _write(home, target, text.encode())
    return text


def last_result(root: Path, store: Store | None) -> Result:
    """Return the last tune's result, with a warning first if its sources have changed since."""
    result = latest_result(store)
    assert store
    return result.model_copy(update={"warnings": [*changes_since(root, store, result), *result.warnings]})


def _render(result: Result, format: Format, store: Store) -> str:
    match format:
        case "html":
            from looppunch.driver.report.page import as_html

            return as_html(result, store.document)
        case "json":
            return printable_json(result.to_json()) + "\n"
        case "csv":
            return as_csv(result)
        case "md":
            return as_markdown(result)
    return as_text(overview(result))


def _write(root: Path, target: Path, content: bytes) -> None:
    if target.exists() and not target.is_file():  # a pipe or a device, which must not be replaced
        target.write_bytes(content)
        return
    if target.resolve() == OutputDir.of(root).store:
        raise UsageError(f"{target} holds the results themselves; name another file")
    if target.is_file() and not _is_replaceable(root, target):
        raise UsageError(f"{target} exists, and is no report of looppunch. Name another file, or remove this one")
    note_output(root, target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        write_whole(target.resolve(), content)
    except OSError as error:
        raise UsageError(f"{target} cannot be written: {error.strerror}") from None


def _is_replaceable(root: Path, target: Path) -> bool:
    """Return whether `target` is an earlier report, or an empty file that is not part of the project."""
    with target.open("rb") as file, stored(root) as store:
        if head := file.read(4096):
            return bool(REPORT_START.match(head))
        path = target.resolve()
        return not path.is_relative_to(root) or str(path.relative_to(root)) in our_files(root, store)
