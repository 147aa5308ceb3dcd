"""Turns perforations into edited files: each loop's splices, and the macros that they use at the top of its file."""

import re
from collections.abc import Iterable, Sequence

from looppunch.rewriter.assembly import assemble
from looppunch.rewriter.catalog import Catalog
from looppunch.rewriter.emitting import emit
from looppunch.rewriter.numbering import LineUses, line_uses
from looppunch.rewriter.rendering import render
from looppunch.rewriter.source import Source
from looppunch.rewriter.spec import Perforation, SpecError
from looppunch.rewriter.splice import Splice, apply


def rewrite(catalog: Catalog, perforations: Sequence[Perforation]) -> dict[str, bytes]:
    """The new bytes of each file that the perforations change."""
    edited = {}
    for path, chosen in by_file(catalog, perforations).items():
        source = catalog.source(path)
        uses = line_uses(source, catalog.line_macros)
        splices: list[Splice] = []
        preamble: list[str] = []
        for perforation in chosen:
            emitted, shape = emit(catalog, source, perforation), catalog.shape(perforation.loop)
            splices += assemble(source, shape, emitted.parts, inline=uses.touch(shape))
            preamble += emitted.preamble
        edited[path] = finish(source, uses, splices, preamble)
    return edited


def by_file(catalog: Catalog, perforations: Iterable[Perforation]) -> dict[str, list[Perforation]]:
    """Checked perforations, in the order of their loops."""
    chosen: dict[str, Perforation] = {}
    for perforation in map(catalog.check, perforations):
        if chosen.setdefault(perforation.loop, perforation) != perforation:
            raise SpecError(f"{perforation.loop} is given two settings; a variant has one for each loop")
    files: dict[str, list[Perforation]] = {}
    for loop in sorted((catalog.entries[name].loop for name in chosen), key=lambda x: (x.file, x.line, x.column)):
        files.setdefault(loop.file, []).append(chosen[loop.id])
    return files


def finish(source: Source, uses: LineUses, splices: list[Splice], preamble: Sequence[str]) -> bytes:
    blocks = [block.strip("\n") for block in dict.fromkeys(preamble)]
    used = set(re.findall(r"LOOPPUNCH_[A-Z_]+", "\n".join([*blocks, *(splice.text for splice in splices)])))
    text = render("preamble.c.j2", used=used, blocks=blocks).rstrip("\n") + "\n\n"
    top = _top(source)
    splices = [Splice(top, top, text, closes=True, indent=""), *splices]
    return apply(source, [*splices, *uses.pins(splices)]).encode("latin-1")


def _top(source: Source) -> int:
    """Where the preamble goes: after the comments that open the file, if a blank line sets them apart."""
    top, first = source.line_starts[0], source.starts[0]
    for comment, following in zip(source.comments, [*source.comments[1:], None], strict=False):
        if comment.start > first:
            break
        after = min(following.start, first) if following else first
        if source.line_of(after) > source.line_of(comment.end) + 1:
            top = source.line_start(after)
    return top
