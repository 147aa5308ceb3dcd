"""Builds, runs and tests write only in their own folders."""

import pytest
from support import fingerprint, work_project, write

import looppunch
from looppunch.driver.base import landlock
from looppunch.driver.build import snapshot
from looppunch.driver.execute.session import Options, open_session

BUILD = "cc -O1 main.c work.c -o prog"
SPEC = ["work.c:5=0.5"]

confined = pytest.mark.skipif(landlock.version() < landlock.FIRST_WITH_TRUNCATE, reason="the kernel has no Landlock")


def program(root, statement, build=BUILD, config=""):
    """`statement` may use `failed` and `result`."""
    headers = "".join(f"#include <{name}.h>\n" for name in ("fcntl", "stdio", "sys/stat", "unistd"))
    main = f'{headers}#include "work.h"\nint main(void) {{ double result = work(400000); int failed = 0; {statement}'
    return work_project(root, build, {"main.c": f'{main}\nprintf("%.9f", result); return failed; }}'}, config=config)


@confined
@pytest.mark.parametrize(
    "statement",
    [
        'failed = !fopen("PATH", "w");',
        'failed = open("PATH", O_WRONLY | O_APPEND) < 0;',
        'failed = truncate("PATH", 1);',
        'failed = unlink("PATH");',
        'fclose(fopen("new", "w")); failed = rename("new", "PATH");',
        'symlink("PATH", "link"); failed = !fopen("link", "w");',
        'symlink("PATH", "link"); failed = chmod("link", 0);',
        'failed = lchown("PATH", getuid(), getgid());',
        'failed = futimens(open("PATH", O_RDONLY), 0);',
    ],
)
def test_a_run_cannot_change_a_users_file_and_the_message_names_it(tmp_path, statement):
    kept = write(tmp_path / "home", {"state": "precious"}) / "state"
    root, before = program(tmp_path / "project", statement.replace("PATH", str(kept))), fingerprint(kept.parent)
    with pytest.raises(looppunch.OriginalError, match=rf'{kept}.*writable = \["{kept.parent}"\] under \[tree\]'):
        looppunch.check(loops=SPEC, root=root)
    assert fingerprint(kept.parent) == before


@confined
def test_a_static_program_is_confined_too(tmp_path):
    statement = f'if (!fopen("{tmp_path}/state", "w")) perror("state"), failed = 1;'
    with pytest.raises(looppunch.OriginalError, match=r"state: Permission denied.*writable"):
        looppunch.check(loops=SPEC, root=program(tmp_path / "project", statement, BUILD + " -static"))
    assert not (tmp_path / "state").exists()


@confined
def test_a_write_that_only_the_variant_makes_is_denied_and_named(tmp_path):
    statement = f'if (work(2) == 1) failed = !fopen("{tmp_path}/project/work.h", "w");'
    root = program(tmp_path / "project", statement)
    before = fingerprint(root)
    found = looppunch.check(loops=SPEC, root=root)
    assert found.verdict == "crash" and f"not allowed to write {root}/work.h" in found.detail
    assert fingerprint(root) == before


@confined
def test_a_denied_write_that_the_program_ignores_is_warned_of_and_an_allowed_one_is_made(tmp_path):
    statement = f'FILE *log = fopen("{tmp_path}/logs/run.log", "w"); if (log) fclose(log); fclose(tmpfile());'
    (tmp_path / "logs").mkdir()
    found = looppunch.check(loops=SPEC, root=program(tmp_path / "project", statement))
    assert found.holds and any("logs/run.log" in each for each in found.warnings)
    assert not (tmp_path / "logs/run.log").exists()
    allowed = program(tmp_path / "project", statement, config=f'tree.writable = "{tmp_path}/logs"')
    assert not any("run.log" in each for each in looppunch.check(loops=SPEC, root=allowed).warnings)
    assert (tmp_path / "logs/run.log").exists()


@confined
@pytest.mark.parametrize("key", ["build", "tests"])
def test_neither_a_build_nor_the_tests_can_install_a_variant(tmp_path, monkeypatch, key):
    installed = write(tmp_path / "home/bin", {"prog": "exact"}) / "prog"
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    install = "cp prog ~/bin/"
    settings = {"build": f"{BUILD} && {install}"} if key == "build" else {"config": f'tests = "{install}"'}
    with pytest.raises(looppunch.OriginalError, match=f"not allowed to write {installed}"):
        looppunch.check(loops=SPEC, root=program(tmp_path / "project", "", **settings))
    assert installed.read_text() == "exact"


@confined
def test_the_comparer_is_confined_too(tmp_path):
    root = program(tmp_path / "project", "", config=f'accuracy.compare = "cp {{output}} {tmp_path}/kept"')
    assert f"not allowed to write {tmp_path}/kept" in str(looppunch.doctor(root=root).checks)
    assert not (tmp_path / "kept").exists()


def saving_through_a_link(root, config=""):
    statement = 'FILE *state = fopen("latest", "w"); failed = !state || fclose(state);'
    write(root, {"state.bin": bytes(200_000)})
    (root / "latest").symlink_to("state.bin")
    return program(root, statement, config=config)


@confined
def test_a_large_file_is_safe_behind_its_link_and_is_copied_when_the_config_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "COPY_BUDGET", 100_000)
    with pytest.raises(looppunch.OriginalError, match=r'writable = \["state.bin"\]'):
        looppunch.check(loops=SPEC, root=saving_through_a_link(tmp_path / "linked"))
    assert looppunch.check(
        loops=SPEC, root=saving_through_a_link(tmp_path / "copied", 'tree.writable = "state.bin"')
    ).holds
    assert [path.stat().st_size for path in tmp_path.glob("*/state.bin")] == [200_000] * 2


def test_a_kernel_that_cannot_confine_gets_copies_and_one_warning(tmp_path, monkeypatch, recwarn):
    monkeypatch.setattr(snapshot, "COPY_BUDGET", 100_000)
    monkeypatch.setattr(landlock, "version", lambda: 0)
    root = saving_through_a_link(tmp_path)
    assert looppunch.check(loops=SPEC, root=root).holds
    looppunch.profile(root=root)
    assert sum("cannot confine" in str(each.message) for each in recwarn) == 1
    assert (root / "state.bin").stat().st_size == 200_000


@pytest.mark.parametrize("folder", ["data", "data/deep"])
@pytest.mark.parametrize("budget", [100_000, 1 << 30])
def test_a_link_that_the_build_puts_in_a_folders_place_is_not_written_through(tmp_path, monkeypatch, folder, budget):
    monkeypatch.setattr(snapshot, "COPY_BUDGET", budget)
    home = write(tmp_path / "home", {"data/deep/large": bytes(200_000), "data/deep/more/small": "1"})
    build = f"rm -rf {folder} && ln -s {home / folder} {folder} && {BUILD}"
    root, before = program(tmp_path / "project", 'failed = !fopen("data/deep/large", "r");', build), fingerprint(home)
    (root / "data").symlink_to(home / "data")
    with open_session(root, Options()) as session:
        session.host.reference(session.project.train[0])
    assert fingerprint(home) == before
    assert (home / "data/deep/more/small").stat().st_ctime_ns <= (root / "main.c").stat().st_ctime_ns


@confined
def test_the_compiler_is_confined_when_it_preprocesses_or_compiles_for_a_profile(tmp_path):
    script = f'#!/bin/sh\n(echo "$@" >> {tmp_path}/calls) 2>&-\nexec cc "$@"\n'
    compiler = write(tmp_path, {"my-gcc": script}) / "my-gcc"
    compiler.chmod(0o755)
    root = program(tmp_path / "project", "", BUILD.replace("cc", str(compiler)))
    assert looppunch.profile(root=root).candidates[0].loop == "work.c:5"
    assert not (tmp_path / "calls").exists()
