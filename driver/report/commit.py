"""A variant's patch as the mail that `git am` takes, with a commit message that says what was measured."""

import quopri
import shlex
import textwrap
from collections.abc import Iterator, Sequence
from email.header import Header
from email.utils import formataddr, formatdate

from looppunch.driver.model.result import Figures, Result, Variant
from looppunch.driver.report import wording
from looppunch.driver.report.text import printable

WIDTH = 72
Edit = tuple[str, str, str]  # its place, its function, and what it does


def commit_message(edits: Sequence[Edit], result: Result | None, name: str, caveats: Sequence[str]) -> str:
    """Return the message for a variant, and for the stored `result` that has its id `name`, if there is one."""
    functions = list(dict.fromkeys(function for _, function, _ in edits))
    subject = f"Approximate {' and '.join(functions)} for speed"
    if len(functions) > 2 or len(subject) > WIDTH:
        subject = f"Approximate {f'{len(functions)} hot functions' if functions[1:] else 'a hot function'} for speed"
    skipped = "\n".join(_wrapped(f"- {place}, in {function}: {does}.", "  ") for place, function, does in edits)
    variant = result.variant(name) if result else None
    figures = list(_figures(result, variant)) if result and variant else ["Its speed and its error are not measured."]
    check = ["looppunch", "check", "--patch", "-", "--reverse"]
    check += [word for each in (variant.options if variant else {}).items() for word in ("--option", "=".join(each))]
    check += ["--bound", f"{result.bound:g}"] if result else []
    paragraphs = map(_wrapped, [*figures, *caveats, "To measure it, with this commit checked out:"])
    return printable("\n\n".join([subject, skipped, *paragraphs, f"    git show | {shlex.join(check)}\n"]))


def _figures(result: Result, variant: Variant) -> Iterator[str]:
    sets = [(variant.test, "test")] if variant.test else []
    timed = next((each for each in [*sets, (variant, "training")] if each[0].speedup), None)
    clock = "in instructions" if result.clock == "instructions" else f"in {result.clock} time"
    if timed:
        yield f"The speedup is {wording.speedup(timed[0])} {clock}, on the {timed[1]} inputs."
    else:
        yield "Its speed is not measured."
    if variant.options:
        yield f"The figures hold with these options:\n    {wording.options(variant.options)}"
        if result.patch_gain and result.options_only and variant.id == result.best:
            gain, plain = Figures(**dict(result.patch_gain)), result.variant(result.options_only).options
            yield f"It gives {wording.speedup(gain)} over the best options with no patch:\n    {wording.options(plain)}"
    errors = [
        f"on the {kind} inputs by {result.describe(each.error)} ({result.describe(each.worst_error)} at worst)"
        for each, kind in [(variant, "training"), *sets]
        if each.error is not None
    ]
    if errors:
        scope = " on the mean" if result.over == "mean" else ""
        scope = f" on {100 * result.share:g}% of the inputs" if result.share < 1 else scope
        bound = result.describe(result.error_bound)
        yield f"The output differs {', and '.join(errors)}, against a bound of {bound}{scope}."
    if variant.verdict != "ok" or wording.failed_test(variant):
        reason = variant.reason or (variant.test.reason if variant.test else "")
        yield f"The tune did not accept it: {reason or variant.verdict}."
    promise = result.promise if variant.id == result.best else None
    yield wording.promise(promise, result.share) if promise else "Nothing is promised for other inputs."


def _wrapped(text: str, indent: str = "") -> str:
    """Wrap a text, up to an indented line that quotes something."""
    prose, *quoted = text.partition("\n    ")
    lines = textwrap.fill(prose, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
    return "".join([lines, *quoted])


def as_mail(author: tuple[str, str], message: str, patch: bytes) -> bytes:
    """Return an mbox. git drops the CR of a line end unless it is quoted."""
    subject, _, body = message.partition("\n\n")
    content, is_quoted = body.encode() + b"---\n" + patch, b"\r" in patch
    headers = [
        f"From {'0' * 40} Mon Sep 17 00:00:00 2001",  # by this date, git knows a patch
        f"From: {formataddr(author)}",
        f"Date: {formatdate(localtime=True)}",
        f"Subject: [PATCH] {subject if subject.isascii() else Header(subject, 'utf-8').encode()}",
        "MIME-Version: 1.0",
        "Content-Type: text/plain; charset=UTF-8",
        f"Content-Transfer-Encoding: {'quoted-printable' if is_quoted else '8bit'}",
    ]
    if is_quoted:
        content = b"\n".join(b"=0D".join(map(quopri.encodestring, line.split(b"\r"))) for line in content.split(b"\n"))
    return "\n".join([*headers, "", ""]).encode() + content
