"""The manual agrees with the product: its commands parse, its configs validate, and its links resolve."""

import inspect
import re
import shlex
import tomllib
from itertools import takewhile

import pytest
import typer.main
from manual import FENCE, PAGES, blocks, text_of

import looppunch
from looppunch.driver.cli.main import app
from looppunch.driver.model.config import Config, keys_of, validate
from looppunch.rewriter.transforms.spec import parse_spec

COMMANDS = typer.main.get_command(app).commands
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def command_lines(text):
    """With each, whether it is whole: one in a sentence may name a command without its arguments."""
    for code in blocks(text, "sh", "text", "console", "bash", "yaml"):
        for line in re.findall(r"(?:^\s*|\$ |&& |run: )looppunch (.*)", code.replace("\\\n", " "), re.MULTILINE):
            yield line, True
    for line in re.findall(r"`looppunch ([^`]+)`", FENCE.sub("", text)):
        yield line, False


def parse(line, is_whole):
    name, *words = takewhile(lambda word: word not in ("|", ">", ">>", "&&", "&"), shlex.split(line, comments=True))
    if name in ("--help", "--version"):
        return
    flags = {flag for each in COMMANDS[name].params for flag in each.opts} | {"--help"}
    ours = takewhile(lambda word: word != "--", words)
    assert {word.partition("=")[0] for word in ours if word.startswith("-") and " " not in word} <= flags, line
    if is_whole and "--help" not in words:
        for spec in COMMANDS[name].make_context(name, words).params.get("specs") or ():
            parse_spec(spec)


@each_page
def test_every_command_line_parses(page):
    for line, is_whole in command_lines(page.read_text()):
        parse(line, is_whole)


@pytest.mark.parametrize("line", ["tunes", "tune --bounds 1", "tune --search best", "generate best", "diff --loop a.c"])
def test_a_wrong_command_line_would_be_noticed(line):
    (found,) = command_lines(f"```sh\nlooppunch {line}\n```\n")
    with pytest.raises(Exception, match=r"tunes|--bounds|best|output|a\.c"):
        parse(*found)


@each_page
def test_every_toml_example_is_valid(page):
    for code in blocks(page.read_text(), "toml"):
        data = tomllib.loads(code)
        validate({"build": "make", "run": "./prog" + " {input}" * ("inputs" in data)} | data, page.name)


@each_page
def test_every_link_resolves(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", FENCE.sub("", page.read_text())):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", FENCE.sub("", path.read_text()), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", each).lower().replace(" ", "-") for each in headings], target


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_its_flags_and_its_function_described(name):
    section = text_of("commands.md").split(f"\n## {name}\n")[1].partition("\n## ")[0]
    flags = {flag for each in COMMANDS[name].params for flag in each.opts if flag.startswith("-")} - {"--json"}
    assert flags <= set(re.findall(r"`(-[\w-]+)", section))
    (row,) = re.findall(rf"^\| `{name}\(.*", text_of("api.md"), re.MULTILINE)
    arguments = set(inspect.signature(getattr(looppunch, name)).parameters) - {"root", "progress"}
    assert arguments <= set(re.findall(r"\w+", row))


def test_every_config_key_is_described():
    text = text_of("config.md") + text_of("quality.md")
    assert [key for _, key in keys_of(Config) if not re.search(rf"`\[?{key}\]?`", text)] == []
