"""What a rebuild runs."""

import pytest
from support import looppunch, work_project

from looppunch.driver.build.build_dir import CONFIGURING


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
    log = tmp_path / "configured"
    files = {"configure": f"echo once >> {log}\n", "Makefile": "prog: main.o work.o\n\t$(CC) -o $@ $^\n"}
    root = work_project(tmp_path / "project", "sh ./configure && make", files)
    looppunch(root, "build", "--loop", "work.c:5=0.5", "-j", "1")
    assert log.read_text() == "once\n"
