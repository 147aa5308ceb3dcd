"""What a rebuild runs."""

import shutil
import subprocess
from dataclasses import replace

import pytest
from support import WORK, looppunch, looppunch_json, work_project, write

from looppunch.driver.build.build_dir import CONFIGURING, BuildSpec
from looppunch.driver.execute.session import Options, open_session


@pytest.mark.parametrize(
    ("command", "rebuild"),
    [
        ('CFLAGS="-O2 -g" ./configure --quiet && make', "make"),
        ("mkdir b && cd b && cmake .. -DX=1 && make -j2", "cd b && make -j2"),
        ("cmake -S . -B b && cmake --build b && strip b/prog", "cmake --build b && strip b/prog"),
        ("meson setup b && ninja -C b", "ninja -C b"),
        ("./reconfigure && make configure && make", "./reconfigure && make configure && make"),
    ],
)
def test_only_configuring_is_left_out(command, rebuild):
    assert CONFIGURING.sub("", command).strip() == rebuild


def test_a_project_is_configured_once_for_all_its_variants(tmp_path):
    log = write(tmp_path, {"configured": ""}) / "configured"
    files = {"configure": f"echo once >> {log}\n", "Makefile": "prog: main.o work.o\n\t$(CC) -o $@ $^\n"}
    root = work_project(tmp_path / "project", "sh ./configure && make", files, config=f'tree.writable = "{log}"')
    looppunch(root, "build", "--loop", "work.c:5=0.5", "-j", "1")
    assert log.read_text() == "once\n"


def test_an_unchanged_unit_is_preprocessed_once_however_often_it_is_built(tmp_path):
    log = write(tmp_path, {"calls": ""}) / "calls"
    compiler = write(tmp_path, {"gcc": f'#!/bin/sh\necho "$@" >> {log}\nexec {shutil.which("gcc")} "$@"\n'}) / "gcc"
    compiler.chmod(0o755)
    build = f"{compiler} -MMD -c main.c work.c && {compiler} main.o work.o -o prog"
    root = work_project(tmp_path / "project", build, config=f'tree.writable = "{log}"')
    looppunch(root, "build", "--sweep", "work.c:5=0.5,0.75", "-j", "1")
    assert sum("-v -E" in call and "main.c" in call for call in log.read_text().splitlines()) == 1


def test_a_unit_is_compiled_again_when_a_generated_header_changes(tmp_path):
    main = '#include "size.h"\n' + WORK["main.c"].replace("%.9f", "%d").replace("work(400000)", "SIZE + !work(9)")
    build = 'echo "#define SIZE $(wc -c < work.c)" > size.h && cc main.c work.c -o prog'
    root = work_project(tmp_path, build, {"main.c": main})
    [built] = looppunch_json(root, "build", "--loop", "work.c:5=0.5", "-o", "built", "-j", "1")["variants"]
    size = int(subprocess.check_output([root / "built" / built["binaries"][0]]))
    assert size > len(WORK["work.c"])


def test_only_the_units_that_hold_a_headers_loop_are_compiled_with_its_edit(tmp_path):
    header = "#define SUM(total) for (int i = 0; i < 9; i++) total += i\n"
    files = {
        "sum.h": header,
        "main.c": '#include "sum.h"\nint work(void);\nint main(void) { return !work(); }\n',
        "work.c": '#include "sum.h"\nint work(void) { int total = 0; SUM(total); return total; }\n',
        "looppunch.toml": 'build = "cc main.c work.c -o prog"\nrun = "./prog"\n',
    }
    with open_session(write(tmp_path, files), Options(jobs=1)) as session:
        only, build = session.survey().units_with(["sum.h:1"], ()), session.host.builder.build
        spec = BuildSpec.of({"sum.h": header.replace("9", "5").encode()}, session.workspace.blobs)
        assert only == ("work.c",)
        built = [build(each) for each in (replace(spec, only=only), spec)]
        assert [(each.problem, each.compiled, each.reused) for each in built] == [(None, 1, 1), (None, 1, 1)]
