"""Find and parse the numbers in a program's text output.

One expression scans text into names and numbers, so the digits of `x264` are never taken for a number. Dates and
times of day are names too. Text that holds only plain numbers skips the scan.
"""

import math
import re
from contextlib import suppress

import numpy as np

from looppunch.driver.model.accuracy import Measure
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import NUMBER, Floats, excerpt

_NUMBER = r"""
    [-+]? (?: 0[xX] (?: [0-9a-fA-F]+ \.? [0-9a-fA-F]* | \.[0-9a-fA-F]+ ) (?: [pP][-+]?[0-9]+ )?
            | [0-9]? \.[0-9]+ [-+][1-3][0-9][0-9] (?![\w.])    # Fortran drops the E of a long exponent
            | [0-9]++ (?: \.[0-9]*+ )? [ ]? [x×*·] [ ]? 10 (?: \^ | \*\* ) [-+]?[0-9]+
            | [0-9]* \.[0-9]++ (?: [dDqQ][-+]?[0-9]+ | [ED][ ][0-9][0-9] ) (?![\w.])
            | 1\.\#(?: INF | IND | [QS]NAN ) [0-9]*
            | (?: [0-9]+ (?: \.(?!\.) [0-9]* )? | (?<!\.) \.[0-9]+ ) (?: (?:[eE][-+]?|[dD][-+]) [0-9]++ (?!\.[0-9]) )?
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
_CELL = re.compile(rf"([-+]?) \s* ([$€£¥]?) \s* ({_NUMBER}) \s* ((?: [%$€£¥°] | [^\W0-9] | / ){{0,6}})", re.VERBOSE)
_EXPONENT = re.compile(r" ?[x×*·] ?10(?:\^|\*\*)|[edq] ?|(?<=\d)(?=[-+])")
_PLAIN = re.compile(r"-?\d++\.?\d*+(?:[eE][-+]?\d++)?")
_NOT_PLAIN = re.compile(r"[^0-9eE+\-.\s,;]")
_OTHER_MARKS = str.maketrans("\N{MINUS SIGN}－＋．\N{ARABIC DECIMAL SEPARATOR}ｅＥ’\u00a0\u202f", "--+..eE'  ")

_WITH_COMMAS = re.compile(r"(?<![\w.])[0-9][0-9.]*+(?:,[-+]?\.?[0-9][0-9.]*+)+")
COMMA_INSIDE = re.compile(r"^\W*(\d+,\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?|\d{1,3}(\.\d{3})+,\d+)[.,]*$")
_GROUPED = r"(?<![\w.])[1-9]\d{0,2}(?:['’\u00a0\u202f]|\.\d{3}\.)\d{3}(?!\d)"


def normalise(text: str, measure: Measure) -> str:
    """Rewrite digits and signs of other scripts, and the measure's decimal and thousands marks, as C reads them."""
    if not text.isascii():
        text = re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), text.translate(_OTHER_MARKS))
    if measure.thousands:
        text = re.sub(rf"(?<=\d)[{measure.thousands}](?=(?:\d\d,)*\d{{3}}(?!\d))", "", text)
    return re.sub(r"(?<=\d),(?=\d)", ".", text) if measure.decimal == "," else text


def _value(numeral: str) -> float:
    with suppress(ValueError):
        return float(numeral)
    numeral, infinity = numeral.lower(), -math.inf if numeral.startswith("-") else math.inf
    if "nan" in numeral or "#" in numeral:
        return infinity if "#inf" in numeral else math.nan
    with suppress(OverflowError):
        is_hex = "0x" in numeral[:3] and not re.search(r"[*^]", numeral)
        return float.fromhex(numeral) if is_hex else float(_EXPONENT.sub("e", numeral))
    return infinity


def split(text: str) -> tuple[Floats, str]:
    """Return the numbers, and the text with NUMBER in place of each."""
    if not _NOT_PLAIN.search(text):
        parts = re.split(r"([^\s,;]+)", text)
        with suppress(ValueError):  # a rule of dashes or a date, which the scan can tell from numbers
            return np.fromiter(map(float, parts[1::2]), np.float64), NUMBER.join(parts[::2])
    parts = _TOKEN.split(text)
    numbers = np.fromiter(map(_value, filter(None, parts[2::4])), np.float64)
    parts[2::4] = [each and NUMBER for each in parts[2::4]]
    return numbers, "".join(filter(None, parts))


def split_cell(cell: str, measure: Measure) -> tuple[float, str]:
    """Return a field's one number, and NUMBER with its currency and unit; or else NaN, and the field."""
    if measure.thousands != "." and _PLAIN.fullmatch(cell):  # as most are
        return float(cell), NUMBER
    if not (found := _CELL.fullmatch(normalise(cell, measure).strip())):
        return math.nan, cell
    return -_value(found[3]) if found[1] == "-" else _value(found[3]), NUMBER + found[2] + found[4]


def refuse_ambiguous(text: str, measure: Measure) -> None:
    """Refuse a numeral that may have a decimal comma or grouped digits.

    Commas separate numbers in a line of the same form as one where they can do nothing else, as in `1.5,2.5`.
    """
    grouped = _GROUPED + r"|\d+\.\d{3},\d+" * (measure.decimal == ",")
    if not measure.thousands and (run := re.search(grouped, text)):
        raise ambiguous(text.count("\n", 0, run.start()) + 1, run[0])
    doubts: dict[str, tuple[int, str] | None] = {}
    for number, line in enumerate(() if measure.decimal or measure.thousands == "," else text.split("\n"), 1):
        if "," in line and (runs := _WITH_COMMAS.findall(line)):
            form = re.sub(r"[^\W\d][\w ]*", "a", re.sub(r" *-?[\d.]+(e[-+]?\d+)?", "0", line.strip()))
            doubts[form] = doubts.get(form, (number, runs[0])) if all(map(COMMA_INSIDE.match, runs)) else None
    if doubt := next(filter(None, doubts.values()), None):
        raise ambiguous(*doubt)


def ambiguous(line: int, numeral: str) -> BadOutput:
    mark = next((each for each in numeral.translate(_OTHER_MARKS).strip() if each in ".,' "), ",")
    return BadOutput(
        f'line {line}: "{excerpt(numeral)}" is ambiguous. Under [accuracy], set what applies: decimal = "," for a'
        f' decimal comma, thousands = "{mark}" for grouped digits, decimal = "." for a list of numbers; or `ignore` it'
    )
