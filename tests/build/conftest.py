import shutil
import subprocess

import pytest
from support import TESTS


@pytest.fixture
def plant(tmp_path):
    """Makes a project of one of tests/trees/."""

    def planted(name, folder="project"):
        root = tmp_path / "home" / folder
        for layer in ("common", name):
            shutil.copytree(TESTS / "trees" / layer, root, dirs_exist_ok=True)
        if (root / "prepare.sh").exists():
            subprocess.run(["sh", "-e", "prepare.sh"], cwd=root, check=True, capture_output=True)
        return root

    return planted
