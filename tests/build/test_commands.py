"""What `build` and `generate` promise."""

import errno
import subprocess

import pytest
from support import fingerprint, looppunch_json, write

import looppunch
from looppunch.driver.commands import generate

HALF = ["work.c:4=0.5"]
FUSSY = """\
prog: main.o work.o
\t! grep -q '0[.]75' work.c
\t$(CC) $^ -o $@
"""


def test_a_batch_recompiles_only_the_edited_file_and_carries_on_past_a_failure(plant):
    root = write(plant("make"), {"Makefile": FUSSY})
    batch = looppunch_json(root, "build", "--all", "-j", 2, "-o", "out", status=1)
    variants = {each["perforations"][0].partition("=")[2]: each for each in batch["variants"]}
    failed = variants.pop("stride:0.75")
    assert not failed["ok"]
    assert not failed["binaries"]
    assert "Error 1" in (root / "out" / failed["log"]).read_text()
    ran = {key: int(subprocess.check_output(root / "out" / each["binaries"][0])) for key, each in variants.items()}
    assert ran == {"stride:0.25": 15000, "stride:0.5": 10000, "once": 1}
    assert [each["compiled"] for each in variants.values()] == [1, 1, 1]
    assert all("+++ b/work.c" in (root / "out" / each["patch"]).read_text() for each in batch["variants"])


def test_a_build_that_drops_the_edit_is_a_failure_and_not_a_variant(plant):
    root = plant("make")
    write(root, {"pristine": (root / "work.c").read_text()})
    write(root, {"looppunch.toml": 'build = "cmp pristine work.c || cp pristine work.c; make"\nrun = "./prog"\n'})
    (variant,) = looppunch.build(loops=HALF, root=root).variants
    assert "does not hold the edit to work.c" in variant.problem


def test_a_build_cannot_write_into_the_users_tree(plant):
    root = plant("make")
    write(
        root, {"looppunch.toml": f'build = "make; echo x > {root.parent}/./{root.name}/work.h; true"\nrun = "./prog"'}
    )
    before = fingerprint(root)
    assert looppunch.loops(root=root).loops
    assert fingerprint(root) == before


def test_generate_overwrites_only_when_told_and_never_the_project(plant, tmp_path):
    root, target = plant("recursive_make"), write(tmp_path / "taken", {"thesis.txt": "mine"})
    specs, before = ["lib/work.c:4=0.5"], fingerprint(root)
    with pytest.raises(looppunch.UsageError, match="--force"):
        looppunch.generate(loops=specs, root=root, output=target)
    assert [path.name for path in target.iterdir()] == ["thesis.txt"]
    for precious in (root, root.parent, root / "lib", root / "looppunch.out", root / "Makefile"):
        with pytest.raises(looppunch.UsageError, match="Name a new folder"):
            looppunch.generate(loops=specs, root=root, output=precious, force=True)
    assert fingerprint(root) == before
    (target / "thesis.txt").unlink()
    looppunch.generate(loops=specs, root=root, output=target, force=True)
    assert sorted(path.name for path in target.iterdir() if path.name[0] != ".") == sorted(
        path.name for path in root.iterdir() if path.name != "looppunch.out"
    )


def test_a_configured_build_is_not_moved_to_a_path_that_it_does_not_quote(plant, tmp_path):
    root = plant("configure")
    subprocess.run(["./configure"], cwd=root, check=True)
    with pytest.raises(looppunch.UsageError, match="Makefile names the project by its absolute path"):
        looppunch.generate(loops=HALF, root=root, output=tmp_path / "fast one")
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


def test_a_source_whose_name_is_not_utf8_is_built_and_found_again(plant):
    root = plant("bare_compiler_line")
    (root / "work.c").rename(root / "w\udce9.c")
    batch = looppunch.build(loops=["w\udce9.c:4=0.5"], root=root)
    assert subprocess.check_output(batch.folder / batch.variants[0].binaries[0]) == b"10000\n"
    assert looppunch.diff(batch.variants[0].id, root=root) == (batch.folder / batch.variants[0].patch).read_bytes()


def test_trees_generated_inside_the_project_are_not_copied_into_each_other(plant):
    root = plant("make")
    looppunch.build(loops=HALF, root=root, output="batch")
    for name in ("first \udcff", "second"):
        looppunch.generate(loops=HALF, root=root, output=name)
    assert not [path for path in (root / "second").iterdir() if path.is_dir()]
    assert [each.loop for each in looppunch.loops(root=root).loops] == ["work.c:4"]


@pytest.mark.parametrize("trouble", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_generate_never_leaves_half_a_tree(trouble, plant, tmp_path, monkeypatch):
    root, target = plant("make"), tmp_path / "out/old"
    looppunch.generate(loops=HALF, root=root, output=target)
    before = fingerprint(write(target, {"kept.txt": "mine"}))
    real = generate.write_entry

    def failing(path, *rest):
        if path.name == "work.c":
            raise trouble
        real(path, *rest)

    monkeypatch.setattr(generate, "write_entry", failing)
    for output in (target, tmp_path / "out/new"):
        with pytest.raises(type(trouble)):
            looppunch.generate(loops=HALF, root=root, output=output, force=True)
    assert list(target.parent.iterdir()) == [target]
    assert fingerprint(target) == before


# A compiler that takes an edited unit only once a second one has arrived.
IN_PAIRS = """\
#!/bin/sh
case "$*" in *-include*" -c "*)
    touch "MEETING/$$"
    for _ in $(seq 200); do test "$(ls MEETING | wc -l)" -ge 2 && exec gcc "$@"; sleep 0.1; done
    exit 1
esac
exec gcc "$@"
"""


def test_a_serial_build_has_its_edited_units_compiled_side_by_side(plant, tmp_path):
    compiler = write(tmp_path / "tools", {"cc": IN_PAIRS.replace("MEETING", str(tmp_path / "met"))}) / "cc"
    compiler.chmod(0o755)
    (tmp_path / "met").mkdir()
    root = plant("make")
    write(root, {"looppunch.toml": f'build = "make CC={compiler}"\nrun = "./prog"\ntree.writable = "{tmp_path}/met"\n'})
    write(
        root,
        {
            "work.h": "int work(int n);\n"
            + (root / "work.c").read_text().split("\n", 1)[1].replace("int work", "static int count")
        },
    )
    write(root, {"work.c": '#include "work.h"\nint work(int n) { return count(n); }\n'})
    (variant,) = looppunch_json(root, "build", "--loop", "work.h:4=0.5", "-j", 2, "-o", "out")["variants"]
    assert variant["compiled"] == 2
    assert int(subprocess.check_output(root / "out" / variant["binaries"][0])) == 10000
