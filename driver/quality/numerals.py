"""Find and parse the numbers in a program's text output.

One expression scans text into names and numbers, so the digits of `x264` are never taken for a number. Dates and
times of day are names too. Text that holds only plain numbers skips the scan.
"""

import math
import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from looppunch.driver.model.accuracy import Measure
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import NUMBER, Floats

_NUMBER = r"""
    [-+]? (?: 0[xX] (?: [0-9a-fA-F]+ \.? [0-9a-fA-F]* | \.[0-9a-fA-F]+ ) (?: [pP][-+]?[0-9]+ )?
            | [0-9]? \.[0-9]+ [-+][1-3][0-9][0-9] (?![\w.])    # Fortran drops the E of a long exponent
            | [0-9]++ (?: \.[0-9]*+ )? [ ]? [x×*·] [ ]? 10 (?: \^ | \*\* ) [-+]?[0-9]+
            | [0-9]* \.[0-9]++ (?: [dDqQ][-+]?[0-9]+ | [ED][ ][0-9][0-9] ) (?![\w.])
            | 1\.\#(?: INF | IND | [QS]NAN ) [0-9]*
            | (?: [0-9]+ (?: \.(?!\.) [0-9]* )? | (?<!\.) \.[0-9]+ ) (?: [eE][-+]?[0-9]+ | [dD][-+][0-9]+ )?
            | (?i: nan (?: \(\w*\) )? | inf (?: inity )? ) (?!\w) )
"""
_MONTH = (
    r"(?i: jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz] ) (?: [a-z]{0,4} (?:ry|ch|il|st|ber) | [ey] )?"
)
_TIME = r"[0-9]{1,2} : [0-5][0-9] : [0-6][0-9] (?: \.[0-9]++ )? (?: Z | [ ]?[-+][01][0-9]:?[0-5][05]\b )?"
_YEAR = r"(?:19|20)[0-9][0-9] (?! \.?[0-9] )"
_DATE = rf"""
      [0-9]{{4}} [-/] [01]?[0-9] [-/] [0-3]?[0-9] (?! \.?[0-9] ) (?: T{_TIME} | [T ][0-2][0-9]:[0-5][0-9] (?![:.0-9]) )?
    | [0-3]?[0-9] [-/] [0-3]?[0-9] [-/] {_YEAR} | [0-3][0-9] / [0-3][0-9] / [0-9][0-9] (?! [./]?[0-9] )
    | [0-3]?[0-9] \.? [-/ ] {_MONTH} [-/ ] {_YEAR}
    | {_MONTH} [ ]+ [0-3]?[0-9] (?: ,? [ ] {_YEAR} | [ ] {_TIME} (?: (?:[ ][A-Z]{{3,4}})? [ ] {_YEAR} )? )
    | {_TIME}
"""
_UNSPACED = r"\u0e00-\u0eff\u2e80-\ud7af"  # Thai, Chinese, Japanese and Korean put no space before a number
_TOKEN = re.compile(
    rf"""
    (?= [-+.\w] ) (?:
    ( (?= [0-9]{{1,4}}+ (?: [-/:] | \.?[ ][A-Za-z] ) | [JFMASONDjfmasond][aeupcoAEUPCOäk] ) (?: {_DATE} )
    | [0-9]++ (?: \.[0-9]++ ){{2,}}                                                   # a version
    | (?= [0-9a-fA-F]{{7}} ) (?! [0-9]++ (?: [eE][0-9]++ | [eEdD][-+] )? \b )
      [0-9]++ [a-fA-F]++ [0-9] [0-9a-fA-F]*+ \b                                       # a checksum
    | (?! [vV] ) [A-Za-z] (?= -?[0-9]++ \.[0-9]++ (?!\.[0-9]) )                        # an axis, as in X1.5
    | (?! (?i: nan | inf | infinity ) \b )
      [^\W0-9{_UNSPACED}] [^\W{_UNSPACED}]*+
      (?: (?<=[0-9]) \.[0-9]\w*+ | [-.] [0-9]++ (?!\.[0-9]) \w*+ )*+                  # a name: run1, v1.2, utf-8
    )
    | ({_NUMBER}) ( (?: (?! (?i:nan|inf) ) [^\W0-9] )*+ )                             # a number, and its unit
    )
    """,
    re.VERBOSE,
)
_CELL = re.compile(rf"([-+]?) \s* [$€£¥]? \s* ({_NUMBER}) \s* (?: [%$€£¥°] | [^\W0-9] | / ){{0,6}}", re.VERBOSE)
_EXPONENT = re.compile(r" ?[x×*·] ?10(?:\^|\*\*)|[edq] ?|(?<=\d)(?=[-+])")
_NOT_PLAIN = re.compile(r"[^0-9eE+\-.\s,;]")
_PLAIN = re.compile(r"([^\s,;]+)")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_OTHER_MARKS = str.maketrans("\N{MINUS SIGN}－＋．\N{ARABIC DECIMAL SEPARATOR}ｅＥ", "--+..eE")
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")

_WITH_COMMAS = re.compile(r"(?<![\w.])[0-9][0-9.]*+(?:,[-+]?\.?[0-9][0-9.]*+)+")
_COMMA_INSIDE = re.compile(
    r"[0-9]+,[0-9]+|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3}(\.[0-9]*)?|[0-9]{1,3}(\.[0-9]{3})+,[0-9]+"
)
_GROUPED = re.compile(r"(?<![\w.])[1-9][0-9]{0,2}(?:(['’\u00a0\u202f])[0-9]{3}|(\.)[0-9]{3}\.[0-9]{3})(?![0-9])")
_TWO_POINTS = re.compile(r"\.[0-9]{3}\.")
_THOUSANDS = {"'": "['’]", " ": "[ \u00a0\u202f]", ".": r"\.", ",": ","}


def uncoloured(text: str) -> str:
    return _ESCAPE.sub("", text)


def normalise(text: str, measure: Measure) -> str:
    """Rewrite digits and signs of other scripts, and the measure's decimal and thousands marks, as C reads them."""
    if not text.isascii():
        text = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text.translate(_OTHER_MARKS))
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
        is_hex = "0x" in numeral[:3] and not re.search(r"[*^]", numeral)
        return float.fromhex(numeral) if is_hex else float(_EXPONENT.sub("e", numeral))
    except OverflowError:
        return infinity


def split(text: str) -> tuple[Floats, str]:
    """Return the numbers, and the text with a mark in place of each."""
    if not _NOT_PLAIN.search(text):
        parts = _PLAIN.split(text)
        with suppress(ValueError):  # a rule of dashes or a date, which the scan can tell from numbers
            return np.fromiter(map(float, parts[1::2]), np.float64), NUMBER.join(parts[::2])
    parts = _TOKEN.split(text)
    numbers = np.fromiter(map(value, filter(None, parts[2::4])), np.float64)
    parts[2::4] = [each and NUMBER for each in parts[2::4]]
    return numbers, "".join(filter(None, parts))


def cell_value(cell: str) -> float | None:
    """Return the value of a field that holds one number, perhaps with a unit or a currency sign."""
    if not (found := _CELL.fullmatch(cell.strip())):
        return None
    return -value(found[2]) if found[1] == "-" else value(found[2])


def comma_runs(text: str) -> Iterator[tuple[int, str, str | None]]:
    """Yield each line with a comma between digits: its index, its form, and a run that may be one number.

    The run is None if the line has one that can only be a list, such as `1.5,2.5` or `1,2,3`.
    """
    for index, line in enumerate(text.split("\n") if "," in text else ()):
        if runs := _WITH_COMMAS.findall(line):
            form = re.sub(r"[^\W\d][\w ]*", "a", re.sub(r" *-?[\d.]+(e[-+]?\d+)?", "0", line.strip()))
            yield index, form, runs[0] if all(_COMMA_INSIDE.fullmatch(run.rstrip(".")) for run in runs) else None


def ambiguous_comma(line: int, run: str) -> BadOutput:
    return error_at(
        line,
        f'"{run[:40]}" is ambiguous. Under [accuracy], set decimal = "," if that is a decimal comma,'
        ' thousands = "," if it groups digits, or decimal = "." if it separates numbers',
    )


def refuse_grouped_digits(text: str, measure: Measure, line: int) -> None:
    """Refuse a numeral that may have marks between its thousands. The text starts at `line`."""
    could_be_grouped = measure.thousands is None and (not text.isascii() or "'" in text or _TWO_POINTS.search(text))
    if could_be_grouped and (run := _GROUPED.search(text)):
        fix = 'thousands = "." and decimal = ","' if run[2] else f'''thousands = "{"'" if run[1] in "'’" else " "}"'''
        line += text.count("\n", 0, run.start())
        raise error_at(line, f'"{run[0]}" is ambiguous. If it is one number, set {fix}; if not, `ignore` it')


def error_at(line: int, reason: str) -> BadOutput:
    return BadOutput(f"line {line}: {reason}")
