"""A project with the stores and the saved variants that two releases wrote for it. They are never made again.

The first, 0.1.0, ran `tune --paper`, `tune --bound 0.1 --bound 0.01` and `check best --save fast.json`. The second ran
the last two. It also made `patched.c` of `original.c`, and saved `adapt.json` for that file.
"""

import shutil

from support import TESTS

RELEASE = TESTS / "release"
SECOND = RELEASE / "second"


def released_project(root, release=RELEASE):
    shutil.copytree(RELEASE / "project", root, dirs_exist_ok=True)
    (root / "looppunch.out").mkdir()
    shutil.copy(release / "store.sqlite", root / "looppunch.out")
    if release == SECOND:
        shutil.copy(SECOND / "fast.json", root)
    return root
