import shutil
from pathlib import Path

import pytest
from rewriter.workbench import Workbench

from looppunch.driver.build.discovery import Unit, analyse, discover


@pytest.mark.slow
def test_a_large_unit_shared_among_workers_gives_the_same_catalog(tmp_path):
    root = tmp_path / "project"
    root.mkdir()
    shutil.copy("/usr/include/stb/stb_truetype.h", root)
    unit = Unit(("cc",), ("-DSTB_TRUETYPE_IMPLEMENTATION",), root, Path("stb_truetype.h"))
    alone, shared = (discover(root, [unit], tmp_path / "scratch", jobs=jobs) for jobs in (1, 3))
    assert len(alone.catalog.targets) > 80
    assert analyse(shared.catalog, shared.catalog.targets, 3) and not analyse(shared.catalog, shared.catalog.targets, 3)
    for name, target in alone.catalog.targets.items():
        assert shared.catalog.targets[name].analysis == target.analysis


def test_only_the_function_that_is_asked_about_is_analysed(tmp_path):
    source = "".join(f"void {name}(int *a) {{\n  for (int i = 0; i < 9; i++) a[i] = i;\n}}\n" for name in "fg")
    catalog = Workbench(tmp_path, source).catalog
    assert "stride" in catalog.targets["main.c:2"].strategies
    assert not analyse(catalog, ["main.c:2"], 1) and analyse(catalog, ["main.c:5"], 1)
