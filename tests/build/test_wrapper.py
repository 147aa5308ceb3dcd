"""Compiler calls of unusual forms are followed, and do what they would have done."""

import contextlib
import json
import os
import socket
import subprocess
import sys

import pytest
from support import work_project, write

import looppunch
from looppunch.driver.build.build_dir import WRAPPER, BuildSpec
from looppunch.driver.build.wrapper.arguments import parse
from looppunch.driver.execute.session import Options, open_session

FILES = "main.c work.c"


@pytest.mark.parametrize(
    "build",
    [
        f"env -i PATH=/usr/bin:/bin cc {FILES} -o prog",
        f"env -i /bin/sh -c 'PATH=/usr/bin cc {FILES} -o prog'",
        f"cc --include work.h --std c99 --compile {FILES} && cc main.o work.o --output=prog",
        f"cc -MMD -MF new.tmp {FILES} -o prog && grep '^prog: work.c work.h' new.tmp",
        """echo 'int main() { execlp("cc", "cc", "main.c", "work.c", "-oprog", NULL); }' """
        "| cc -include unistd.h -xc - && ./a.out",
        f"cc -MD {FILES} -o prog && test -f prog.d",
        f"cc -O1 -fprofile-generate {FILES} -o prog && ./prog && cc -O1 -Werror -fprofile-use {FILES} -o prog",
        "mkdir -p sub && cd sub && echo '-c ../main.c ../work.c' > list && cc @list && cc *.o -o ../prog",
    ],
)
def test_the_edit_reaches_the_program(tmp_path, build):
    batch = looppunch.build(loops=["work.c:5=once"], root=work_project(tmp_path, build), jobs=1)
    assert subprocess.check_output(batch.folder / batch.variants[0].binaries[0]) == b"1.000000000\n"


def test_long_options_mean_what_the_short_ones_do():
    long = "--define-macro A=1 --include-directory=x --language c --write-dependencies --compile a --output b"
    short = "-D A=1 -I x -x c -MD -c a -o b"
    assert vars(parse(long.split())) == vars(parse(short.split()))
    assert parse(["-o", "--compile", "a.c"]).links


def test_a_response_file_is_found_from_the_calls_folder(tmp_path):
    write(tmp_path, {"outer": "@inner", "inner": "-DFAST"})
    assert parse(["@outer", "a.c"], "cc", str(tmp_path)).flags == ["-DFAST"]


def test_another_build_directory_neither_configures_nor_compiles_again(tmp_path):
    log = write(tmp_path, {"configured": ""}) / "configured"
    rules = "prog: main.o work.o\n\ttest $(HERE) = $(CURDIR) && $(CC) -o $@ $^\n"
    files = {"configure": f"echo once >> {log}; (echo HERE = $PWD; cat rules) > Makefile", "rules": rules}
    root = work_project(tmp_path / "project", "sh ./configure && make", files, config=f'tree.writable = "{log}"')
    with open_session(root, Options()) as session:
        edited = {"work.c": session.survey().catalog.sources["work.c"] + b"\n"}
        with session.host.builder.dirs.borrow(), session.host.builder.dirs.borrow() as second:
            built = second.build(BuildSpec.of(edited, session.workspace.blobs))
    assert (built.problem, built.compiled, built.reused, log.read_text()) == (None, 1, 0, "once\n")


def test_a_canary_is_built_also_by_a_rule_without_prerequisites(tmp_path):
    root = work_project(tmp_path, "make", {"Makefile": f"prog:\n\tcc {FILES} -o prog\n"})
    with open_session(root, Options()) as session:
        edited = {"work.c": session.survey().catalog.sources["work.c"] + b"\n"}
        built = session.host.builder.build(BuildSpec(BuildSpec.of(edited, session.workspace.blobs).edits, canary=True))
        assert b"LOOPPUNCH_PLANT_ERRORS" in next(session.host.builder.binaries(built))


def test_changing_between_modes_compiles_only_what_the_edits_outdate(tmp_path):
    root = work_project(tmp_path, "make", {"Makefile": "prog: main.o work.o\n\t$(CC) -o $@ $^\n"})
    with open_session(root, Options(jobs=1)) as session:
        builder, text = session.host.builder, session.survey().catalog.sources["work.c"]
        for number, mode in enumerate(["sanitized", "plain", "sanitized", "plain"]):
            edits = BuildSpec.of({"work.c": text + b"\n" * (number + 1)}, session.workspace.blobs).edits
            built = builder.build(BuildSpec(edits, mode))
            assert (built.problem, built.compiled + built.reused) == (None, 1 if number else 2)
            assert (b"__asan_" in next(builder.binaries(built))) == (mode == "sanitized")


def built_files(root):
    with open_session(root, Options()) as session:
        files = session.host.builder.build().files
        return {name: session.workspace.blobs.read(entry.content) for name, entry in files.items()}


@pytest.mark.parametrize(
    "step",
    [
        'echo "int $n;" > $TMPDIR/t.c; cc -c $TMPDIR/t.c -o t.o',
        'echo "int $n;" > $TMPDIR/t.h; cc -include $TMPDIR/t.h -c work.c -o t.o',
        'cc -include <(echo "int $n;") -c work.c -o t.o',
        'echo "int $n;" > t.c; cc -MD -MF /dev/stdout -c t.c -o t.o >/dev/null; '
        "cc -MD -MF /dev/stdout -c t.c -o t.o | grep -q t.c || rm t.o",
    ],
)
def test_a_repeated_call_gives_what_it_would_have_given_unwrapped(tmp_path, step):
    script = f"for n in first second; do {step}; nm t.o > $n; done; cc {FILES} -o prog"
    root = work_project(tmp_path, "bash make.sh", {"make.sh": script})
    files = built_files(root)
    subprocess.run(["bash", "make.sh"], cwd=root, env=os.environ | {"TMPDIR": str(root)}, capture_output=True)
    assert [files[name] for name in ("first", "second")] == [(root / name).read_bytes() for name in ("first", "second")]


def serving(tmp_path, limit):
    """The server, with a build that prints the socket's name and waits for its stdin to end."""
    plan = write(tmp_path, {"plan": json.dumps({"scratch": str(tmp_path), "folder": str(tmp_path)})}) / "plan"
    argv = [sys.executable, "-IS", WRAPPER, plan, "echo $LOOPPUNCH_SERVER; cat"]
    limited = ["sh", "-c", f'ulimit -Sn {limit}; exec "$@"', "sh", *argv]
    return subprocess.Popen(limited, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def connected(name):
    line = socket.socket(socket.AF_UNIX)
    line.settimeout(20)
    line.connect(b"\0" + name)
    return line


def answer(line):
    with line, contextlib.suppress(ConnectionError):
        line.sendall(b"\0".join([b"3", b"/", b"cc", b"--version", b"0", b""]))
        return line.recv(100)
    return b""


def test_more_calls_at_once_than_the_limit_on_open_files_are_all_answered(tmp_path):
    with serving(tmp_path, 32) as server:
        name = server.stdout.readline().strip()
        lines = [connected(name) for _ in range(64)]
        assert all(b"--version" in answer(line) for line in reversed(lines))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be two users")
def test_another_user_gets_no_answer(tmp_path):
    with serving(tmp_path, 32) as server:
        name = server.stdout.readline().strip()
        os.seteuid(65534)
        try:
            line = connected(name)
        finally:
            os.seteuid(0)
        assert (answer(line), b"--version" in answer(connected(name))) == (b"", True)
