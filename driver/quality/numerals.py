"""Find and parse the numbers in a program's text output.

One expression scans text into names and numbers, so the digits of `x264` are never taken for a number. Text that
holds only plain numbers skips the scan.
"""

import math
import re
from collections.abc import Iterator

import numpy as np

from looppunch.driver.model.accuracy import Measure
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import Floats

_NUMBER = r"""
    [-+]? (?: 0[xX] (?: [0-9a-fA-F]+ \.? [0-9a-fA-F]* | \.[0-9a-fA-F]+ ) (?: [pP][-+]?[0-9]+ )?
            | 1\.\#(?: INF | IND | [QS]NAN ) [0-9]*
            | (?: [0-9]+ (?: \.(?!\.) [0-9]* )? | (?<!\.) \.[0-9]+ ) (?: [eE][-+]?[0-9]+ | [dD][-+][0-9]+ )?
            | (?i: nan (?: \(\w*\) )? | inf (?: inity )? ) (?!\w) )
"""
_TOKEN = re.compile(
    rf"""
      [0-9]++ (?: \.[0-9]++ ){{2,}}                                                   # a version, a date
    | (?= [0-9a-fA-F]{{7}} ) (?! [0-9]++ (?: [eE][0-9]++ | [eEdD][-+] )? \b )
      [0-9]++ [a-fA-F]++ [0-9] [0-9a-fA-F]*+ \b                                       # a checksum
    | ({_NUMBER}) (?: (?! (?i:nan|inf) ) [^\W0-9] )*+                                 # a number, and its unit
    | [^\W0-9] \w*+ (?: (?<=[0-9]) \.[0-9]\w*+ | [-.] [0-9]++ (?!\.[0-9]) \w*+ )*+    # a name: run1, v1.2, utf-8
    """,
    re.VERBOSE,
)
_CELL = re.compile(rf"([-+]?) \s* [$€£¥]? \s* ({_NUMBER}) \s* (?: [%$€£¥°] | [^\W0-9] | / ){{0,6}}", re.VERBOSE)
_NOT_PLAIN = re.compile(r"[^0-9eE+\-.\s,;]")
_BREAK = re.compile(r"[\s,;]")
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_PIECE = 1 << 20

_WITH_COMMAS = re.compile(r"(?<![\w.])[0-9][0-9.]*+(?:,[-+]?\.?[0-9][0-9.]*+)+")
_COMMA_INSIDE = re.compile(r"[0-9]+,[0-9]+|[0-9]{1,3}(,[0-9]{2,3})*,[0-9]{3}(\.[0-9]*)?|[0-9]{1,3}(\.[0-9]{3})+,[0-9]+")
_GROUPED = re.compile(r"(?<![\w.])[1-9][0-9]{0,2}(?:(['’\u00a0\u202f])[0-9]{3}|(\.)[0-9]{3}\.[0-9]{3})(?![0-9])")
_TWO_POINTS = re.compile(r"\.[0-9]{3}\.")
_THOUSANDS = {"'": "['’]", " ": "[ \u00a0\u202f]", ".": r"\.", ",": ","}


def uncoloured(text: str) -> str:
    return _ESCAPE.sub("", text)


def normalise(text: str, measure: Measure) -> str:
    """Rewrite the measure's decimal and thousands marks as C reads them."""
    text = text.replace("\N{MINUS SIGN}", "-")
    if measure.thousands:
        mark = _THOUSANDS[measure.thousands]
        text = re.sub(rf"(?<=[0-9]){mark}(?=(?:[0-9]{{2}},)*[0-9]{{3}}(?![0-9]))", "", text)
    if measure.decimal == ",":
        text = re.sub(r"(?<=[0-9]),(?=[0-9])", ".", text)
    return text


def value(numeral: str) -> float:
    try:
        return float(numeral)
    except ValueError:
        numeral = numeral.lower()
    infinity = -math.inf if numeral.startswith("-") else math.inf
    if "nan" in numeral or "#" in numeral:
        return infinity if "#inf" in numeral else math.nan
    try:
        return float.fromhex(numeral) if "x" in numeral else float(numeral.replace("d", "e"))
    except OverflowError:
        return infinity


def numbers_in(text: str) -> Floats:
    pieces, start = [np.empty(0)], 0
    while start < len(text):
        cut = _BREAK.search(text, start + _PIECE)
        end = cut.end() if cut else len(text)
        pieces.append(_numbers_in_piece(text[start:end]))
        start = end
    return np.concatenate(pieces)


def _numbers_in_piece(text: str) -> Floats:
    if not _NOT_PLAIN.search(text):
        try:
            return np.fromiter(map(float, text.replace(",", " ").replace(";", " ").split()), np.float64)
        except ValueError:
            pass  # A rule of dashes or a date, which the scan can tell from numbers.
    return np.fromiter(map(value, filter(None, _TOKEN.findall(text))), np.float64)


def spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each number that `numbers_in` finds."""
    return (token.span(1) for token in _TOKEN.finditer(text) if token[1])


def cell_value(cell: str) -> float | None:
    """Return the value of a field that holds one number, perhaps with a unit or a currency sign."""
    found = _CELL.fullmatch(cell.strip())
    if not found:
        return None
    return -value(found[2]) if found[1] == "-" else value(found[2])


def commas_separate(text: str) -> bool:
    """Return whether the text has a run that can only be a list, such as `1.5,2.5` or `1,2,3`."""
    return "," in text and any(not _COMMA_INSIDE.fullmatch(run[0].rstrip(".")) for run in _WITH_COMMAS.finditer(text))


def find_ambiguous(text: str, measure: Measure, *, commas: bool) -> tuple[int, str] | None:
    """Return the first ambiguous numeral's offset, with advice. Commas are examined only if `commas` is set."""
    undecided = commas and measure.decimal is None and measure.thousands is None
    if undecided and "," in text and (run := _WITH_COMMAS.search(text)):
        return run.start(), (
            f'"{run[0][:40]}" is ambiguous. Under [accuracy], set decimal = "," if that is a decimal comma,'
            ' thousands = "," if it groups digits, or decimal = "." if it separates numbers'
        )
    could_be_grouped = measure.thousands is None and (not text.isascii() or "'" in text or _TWO_POINTS.search(text))
    if could_be_grouped and (run := _GROUPED.search(text)):
        fix = 'thousands = "." and decimal = ","' if run[2] else f'''thousands = "{"'" if run[1] in "'’" else " "}"'''
        return run.start(), f'"{run[0]}" is ambiguous. If it is one number, set {fix}; if not, `ignore` it'
    return None


def error_at(line: int, reason: str) -> BadOutput:
    return BadOutput(f"line {line}: {reason}")
