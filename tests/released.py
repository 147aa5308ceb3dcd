"""A project with the store and the saved variant that version 0.1.0 wrote for it. They are never made again.

The commands were `tune --paper`, `tune --bound 0.1 --bound 0.01` and `check best --save fast.json`.
"""

import shutil

from support import TESTS

RELEASE = TESTS / "release"


def released_project(root):
    shutil.copytree(RELEASE / "project", root, dirs_exist_ok=True)
    (root / "looppunch.out").mkdir()
    shutil.copy(RELEASE / "store.sqlite", root / "looppunch.out")
    return root
