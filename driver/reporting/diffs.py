"""A diff for a person to read."""

from looppunch.driver.reporting.terminal import console, plain

STYLES = (("+++", "bold"), ("---", "bold"), ("diff ", "bold"), ("@@", "cyan"), ("+", "green"), ("-", "red"))


def print_diff(patch: bytes, *, side_by_side: bool) -> None:
    out = console()
    for line in patch.decode(errors="replace").replace("\r\n", "\n").removesuffix("\n").split("\n"):
        out.print(plain(line, next((style for start, style in STYLES if line.startswith(start)), "")), soft_wrap=True)
