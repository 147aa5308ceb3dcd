"""Commands replace only what looppunch wrote, and read results without write access."""

import json
import os
import subprocess

import pytest
from released import released_project
from support import LOOPPUNCH, fingerprint, write

import looppunch

HALF = ["main.c:8=0.5"]


@pytest.fixture
def root(tmp_path):
    return released_project(tmp_path / "project")


def generate(root, output, loops=HALF):
    return looppunch.generate(loops=loops, output=output, root=root, force=True, cflags="").folder


@pytest.mark.parametrize("name", ["data", ".git", "../elsewhere", "looppunch.out/notes"])
def test_force_never_replaces_a_folder_of_the_users(root, name):
    folder = write(root / name, {"mine.txt": "1"})
    with pytest.raises(looppunch.UsageError, match="no record of writing"):
        generate(root, name)
    assert os.listdir(folder) == ["mine.txt"]


@pytest.mark.parametrize("name", ["fast", "../fast"])
def test_force_replaces_our_files_and_keeps_those_that_were_added(root, name):
    tree = write(generate(root, name), {"notes/mine.txt": "1", "main.o": "built here"})
    (tree / "link").symlink_to("notes")
    (root / "b.txt").rename(root / "c.txt")
    write(root, {"looppunch.toml": ""})
    for _ in range(2):
        generate(root, name, ["main.c:8=once"])
    assert "once" in (tree / "main.c").read_text()
    assert [(tree / each).read_text() for each in ("link/mine.txt", "main.o", "c.txt")] == ["1", "built here", "0.2\n"]
    assert not (tree / "b.txt").exists()


def test_objects_that_are_kept_are_older_than_every_source(root):
    os.utime(write(root, {"unedited.c": "int x;"}) / "unedited.c", (1, 1))
    tree = write(generate(root, "../fast"), {"unedited.o": "built here"})
    generate(root, "../fast")
    assert (tree / "unedited.c").stat().st_mtime_ns > (tree / "unedited.o").stat().st_mtime_ns


@pytest.mark.parametrize(("name", "said"), [("main.c", "has been changed"), ("new.txt", "is in the way")])
def test_force_refuses_where_it_would_overwrite_the_users_work(root, name, said):
    before = fingerprint(tree := write(generate(root, "../fast"), {name: "mine"}))
    with pytest.raises(looppunch.UsageError, match=said):
        generate(write(root, {"new.txt": "the project's"}), "../fast")
    assert fingerprint(tree) == before


def test_without_force_our_own_tree_is_not_replaced(root):
    with pytest.raises(looppunch.UsageError, match="add --force"):
        looppunch.generate(loops=HALF, output=generate(root, "../fast"), root=root)


def test_build_replaces_only_its_own_files(root):
    batch = looppunch.build(["best"], output="../builds", root=root)
    place = write(batch.folder / batch.variants[0].id, {"result.txt": "mine"})
    assert not looppunch.build(["best"], output="../builds", root=root).failures
    assert (place / "result.txt").read_text() == "mine"
    for path in (place / "variant.patch", batch.folder / "builds.json"):
        path.write_text("mine")
        with pytest.raises(looppunch.UsageError, match=path.name):
            looppunch.build(["best"], output="../builds", root=root)
        assert path.read_text() == "mine"


def test_save_keeps_a_file_that_the_user_has_added_to(root):
    write(root, {"fast.json": json.dumps(json.loads((root / "fast.json").read_text()) | {"why": "mine"})})
    with pytest.raises(looppunch.UsageError, match=r"did not write \(why\)"):
        looppunch.check(save="fast.json", root=root)


@pytest.mark.parametrize("name", ["a.txt", "main.c", "looppunch.toml", "fast.json", "empty", "../in.txt", "../link"])
def test_a_report_replaces_no_input_source_or_config(root, name):
    write(root, {"empty": "", "../in.txt": "1"})
    (root / "../link").symlink_to(root / "a.txt")
    before = fingerprint(root.parent)
    with pytest.raises(looppunch.UsageError, match="is no report"):
        looppunch.report("table", output=name, root=root)
    assert fingerprint(root.parent) == before


def test_a_report_replaces_an_earlier_one_of_any_format(root):
    target = write(root.parent, {"out": ""}) / "out"
    for form in ("table", "json", "csv", "md", "html", "table"):
        assert looppunch.report(form, output=target, root=root) == target.read_text()


@pytest.mark.parametrize("was_opened_for_writing", [False, True])
def test_results_are_read_without_write_access(root, was_opened_for_writing):
    if was_opened_for_writing:
        looppunch.loops(root=root)
    lines = ["report", "show best", "diff best", "report -o ../report.md", "generate best -o ../fast"]
    as_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.getuid() == 0)
    (root / "printed").touch()
    with (root / "printed").open("w") as printed:  # a redirection, which the store would like to note
        subprocess.run(["chmod", "-R", "a-w", root], check=True)
        try:
            assert subprocess.call([*as_user, "touch", "looppunch.out/new"], cwd=root)
            for line in lines:
                subprocess.run([*as_user, *LOOPPUNCH, *line.split()], cwd=root, stdout=printed, check=True)
        finally:
            subprocess.run(["chmod", "-R", "u+w", root.parent], check=True)
    assert "+++ b/main.c" in (root / "printed").read_text()
    assert "Best: " in (root / "../report.md").read_text()
    assert "LOOPPUNCH_STRIDE" in (root / "../fast/main.c").read_text()
