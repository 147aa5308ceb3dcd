"""Text from sources, names and programs, made safe to show."""

import re
import shlex

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Escape terminal control characters, and bytes that were not UTF-8."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """As `printable`, and escape line breaks and tabs too."""
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def printable_json(text: str) -> str:
    """Escape the control characters that JSON allows in strings. The value is unchanged."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def shell_word(text: str) -> str:
    """Quote `text` for a shell, using only printable characters."""
    if one_line(text) == text:
        return shlex.quote(text)
    encoded = text.encode(errors="surrogateescape")
    return "$'" + "".join(chr(b) if 32 <= b < 127 and b not in b"\\'" else f"\\x{b:02x}" for b in encoded) + "'"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def place_of(function: str | None, macro: str | None) -> str:
    return f"#define {macro}" if macro else function or ""


def by_reason(misfits: dict[str, str]) -> list[tuple[str, str]]:
    """Return each reason once, after the names of the strategies and repairs that it rules out."""
    reasons = dict.fromkeys(misfits.values())
    return [(" ".join(name for name, own in misfits.items() if own == reason), reason) for reason in reasons]


def duration(seconds: float) -> str:
    for unit, size in (("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
