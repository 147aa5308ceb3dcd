import shutil
from pathlib import Path

from looppunch.driver.build.discovery import Unit, discover


def test_a_large_unit_shared_among_workers_gives_the_same_catalog(tmp_path):
    root = tmp_path / "project"
    root.mkdir()
    shutil.copy("/usr/include/stb/stb_truetype.h", root)
    unit = Unit(("cc",), ("-DSTB_TRUETYPE_IMPLEMENTATION",), root, Path("stb_truetype.h"))
    alone, shared = (discover(root, [unit], tmp_path / "scratch", jobs=jobs) for jobs in (1, 3))
    assert len(alone.catalog.targets) > 80
    assert list(shared.catalog.targets.values()) == list(alone.catalog.targets.values())
    assert shared.functions == alone.functions
