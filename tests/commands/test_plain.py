"""From a winner to a commit: the plain patch, its message, and `check --patch` on that and on a user's own patches."""

import json
import os
import shlex
import subprocess

import pytest
from released import released_project
from support import (
    COUNTED_CONFIG,
    LOOPPUNCH,
    MEAN_AND_SUM,
    WORK,
    fingerprint,
    looppunch_json,
    small_project,
    work_project,
    write,
)
from support import looppunch as command

import looppunch
from looppunch.driver.trees.patches import read_patch
from looppunch.rewriter.emit.patch import unified_diff

ACCENTED = MEAN_AND_SUM.replace("i++) {", "i++) { /* Fläche $Id$ */")
EDIT = ["main.c:8=0.75"]


def git(root, *arguments, given=None):
    words = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", *arguments]
    return subprocess.run(words, cwd=root, input=given, capture_output=True, check=True).stdout


def committed(top):
    git(top, "init", "-q")
    git(top, "add", "-A", "--", ".", ":!*looppunch.out*")
    git(top, "commit", "-qm", "first")


@pytest.mark.parametrize(
    ("attributes", "text"),
    [
        ("", ACCENTED.encode("latin-1")),
        ("-text", ACCENTED.replace("\n", "\r\n").encode()),
        ("text eol=crlf", ACCENTED.replace("\n", "\r\n").encode()),
        ("working-tree-encoding=ISO-8859-1", ACCENTED.encode("latin-1")),
        ("ident", ACCENTED.encode()),
    ],
    ids=["latin-1", "crlf", "eol", "encoding", "ident"],
)
def test_git_takes_the_patch_and_the_commit_however_it_stores_the_file(tmp_path, attributes, text):
    root = write(tmp_path / "sub dir", {"main.c": text, ".gitattributes": f"*.c {attributes}\n"})
    committed(tmp_path)
    (root / "main.c").unlink()
    git(root, "checkout", "main.c")
    wanted = (
        looppunch.generate(loops=EDIT, plain=True, output=tmp_path / "tree", root=root).folder / "main.c"
    ).read_bytes()
    patch, mail = (looppunch.diff(loops=EDIT, plain=True, message=each, root=root) for each in (False, True))

    def code(text):
        return [line for line in text.splitlines(keepends=True) if b"$Id" not in line or b"+= 4" not in line]

    for each in (patch, mail):
        assert code(read_patch(root, "it", each, reverse=False).patched["main.c"]) == code(wanted)
    git(root, "apply", "--check", given=patch)
    git(root, "am", given=mail)
    assert code((root / "main.c").read_bytes()) == code(wanted)
    assert b"not measured" in git(root, "log", "-1")


def test_a_patch_goes_to_the_file_behind_a_link_or_says_that_it_cannot(tmp_path):
    root = write(tmp_path / "project", {"real/inside.c": MEAN_AND_SUM})
    write(tmp_path, {"shared/main.c": MEAN_AND_SUM})
    for link, target in {"main.c": "../shared/main.c", "lib": "../shared", "inside.c": "real/inside.c"}.items():
        os.symlink(target, root / link)
    for name, link in (("main.c", "main.c"), ("lib/main.c", "lib")):
        with pytest.raises(looppunch.UsageError, match=f"^{link} is a link that leads out"):
            looppunch.diff(loops=[f"{name}:8=0.5"], root=root)
    assert looppunch.diff(loops=["inside.c:8=0.5"], root=root).startswith(b"--- a/real/inside.c\n")


@pytest.mark.slow
def test_the_message_has_the_figures_and_its_command_measures_them_again(tmp_path):
    root = released_project(tmp_path)
    committed(root)
    result = looppunch_json(root, "report")
    best = next(each for each in result["variants"] if each["id"] == result["best"])
    git(root, "am", given=command(root, "diff", "best", "--plain", "--message").stdout.encode())
    message = git(root, "log", "-1", "--format=%B").decode()
    assert f"speedup is {best['test']['speedup']:.2f}×" in message and "bound of 10.0%" in " ".join(message.split())
    line = message.split("\n    ")[-1].strip().replace("looppunch", shlex.join(LOOPPUNCH))
    done = subprocess.run(f"{line} --json", shell=True, cwd=root, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["errors"]["a.txt"] == pytest.approx(best["error"], rel=1e-4)


PATCH = unified_diff(
    {"main.c": MEAN_AND_SUM.encode()}, {"main.c": MEAN_AND_SUM.replace("30000; i++", "30000; i += 4").encode()}
)


@pytest.mark.parametrize(
    "saved",
    [
        PATCH.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + PATCH.rstrip(b"\n"),
        PATCH.decode().encode("utf-16"),
        PATCH.replace(b" a/", b" ").replace(b" b/", b" "),
        PATCH.replace(b",7 @@", b",9 @@"),
    ],
    ids=["crlf", "bom", "utf-16", "p0", "miscounted"],
)
def test_a_patch_is_read_as_users_save_it(tmp_path, saved):
    root = small_project(tmp_path)
    assert saved != PATCH
    assert read_patch(root, "it", saved, reverse=False) == read_patch(root, "it", PATCH, reverse=False)


@pytest.mark.parametrize(
    ("patch", "reverse", "problem"),
    [
        (PATCH, True, "does not hold p.patch; leave out --reverse"),
        (b"hello\n", False, "does not apply"),
        (PATCH.replace(b"count++", b"n++"), False, "does not apply"),
        (PATCH.replace(b"/main.c", b"/../main.c"), False, "no file of the project"),
        (unified_diff({"a.txt": b"0.1\n"}, {"a.txt": b"0.5\n"}), False, "changes the input a.txt"),
    ],
    ids=["reversed", "no patch", "stale", "outside", "input"],
)
def test_a_patch_that_cannot_be_measured_is_refused(tmp_path, patch, reverse, problem):
    root = write(small_project(tmp_path), {"p.patch": patch})
    with pytest.raises(looppunch.UsageError, match=problem):
        looppunch.check(patch="p.patch", reverse=reverse, root=root)


@pytest.mark.slow
def test_a_patch_gets_the_figures_and_the_promise_of_its_variant_in_either_direction(tmp_path):
    root = small_project(tmp_path / "project", config=COUNTED_CONFIG + "[accuracy]\nbound = 0.01\n")
    variant = looppunch.check(loops=EDIT, root=root)
    (tmp_path / "p.patch").write_bytes(looppunch.diff(loops=EDIT, plain=True, root=root))
    for reverse in (False, True):
        before = fingerprint(root)
        checked = looppunch.check(patch="../p.patch", reverse=reverse, root=root)
        assert fingerprint(root) == before
        assert (checked.holds, checked.errors, checked.gates) == (True, variant.errors, variant.gates)
        assert checked.promise == variant.promise is not None
        assert checked.speedup >= 0.99 * variant.speedup > 1.5
        git(root, "apply", *["--reverse"] * reverse, "../p.patch")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "verdict"),
    [
        ({"Makefile": "prog: work.c\n\tcc -O2 main.c work.c -o prog\n"}, "ok"),
        ({"by.h": "#define BY 4\n", "work.c": '#include "by.h"\n' + WORK["work.c"].replace("i++", "i += BY")}, "ok"),
        (
            {"work.c": WORK["work.c"].replace("    return", "    ((volatile int *)&seen)[n % 2 + 1] = 0;\n    return")},
            "memory-error",
        ),
        ({"work.c": WORK["work.c"] + "oops"}, "build-failed"),
    ],
    ids=["flags", "new header", "overrun", "broken"],
)
def test_any_patch_goes_through_the_gates(tmp_path, files, verdict):
    root = work_project(tmp_path / "project", "make", {"Makefile": "prog: work.c\n\tcc -O0 main.c work.c -o prog\n"})
    committed(root)
    git(write(root, files), "add", *files)
    (tmp_path / "p.patch").write_bytes(git(root, "diff", "--cached"))
    git(root, "reset", "--hard")
    checked = looppunch.check(patch="../p.patch", root=root)
    assert checked.verdict == verdict, checked.reason
    assert verdict != "ok" or checked.speedup > 1.2


def test_a_plain_patch_says_when_it_moves_a_line_number_that_the_program_uses(tmp_path):
    root = write(tmp_path, {"main.c": MEAN_AND_SUM.replace("return 0", "return __LINE__")})
    with pytest.warns(UserWarning, match=r"__LINE__ changes from main\.c:14"):
        assert b"#line" not in looppunch.diff(loops=EDIT, plain=True, root=root)
