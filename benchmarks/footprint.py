"""The driver's own footprint: the time of `--help`, and peak memory with 10,000 variants in the store and the result.

python benchmarks/footprint.py
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from harness import ROOT

import looppunch
from looppunch.driver.storage.output_dir import OutputDir
from looppunch.driver.storage.store import Store

VARIANTS = 10_000
COMMAND = [sys.executable, "-m", "looppunch"]


def measured(root: Path, *arguments: str) -> tuple[float, float]:
    """Seconds, and the peak megabytes of the command or of any one program that it ran."""
    began = time.perf_counter()
    child = subprocess.Popen([*COMMAND, *arguments], cwd=root, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"looppunch {' '.join(arguments)} exited with {child.returncode}")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def fill_store(root: Path) -> None:
    """Copies of a real tune's entries under new ids: measuring so many would only make the benchmark long."""
    result = looppunch.tune(root=root, paper=True)
    best = result.variant(result.best or "")
    copies = [best.model_copy(update={"id": f"{number:08x}", "verdict": "unconfirmed"}) for number in range(VARIANTS)]
    large = result.model_copy(update={"variants": result.variants + copies})
    with closing(Store(OutputDir.of(root).store)) as store:
        known = {kind: store.document(kind, best.id) or b"" for kind in ("variant", "diff")}
        store.put_documents((kind, each.id, value) for each in copies for kind, value in known.items())
        store.put_documents([("result", "large", large.to_json().encode())])
        for each in copies:
            store.put_measurement(each.id, each.model_dump_json().encode())


def main() -> None:
    if sys.argv[1:]:  # in a process of its own, since a child starts with its parent's peak
        return fill_store(Path(sys.argv[1]))
    print(f"--help: {statistics.median(measured(ROOT, '--help')[0] for _ in range(11)):.2f} s")
    with tempfile.TemporaryDirectory(prefix="looppunch-bench-") as scratch:
        root = shutil.copytree(ROOT / "benchmarks/trust_programs/real", Path(scratch, "project"))
        subprocess.run([sys.executable, __file__, root], check=True)
        for arguments in ("report --format json", "report --format html", "show best", "tune --paper --bound 0.02"):
            seconds, megabytes = measured(root, *arguments.split())
            print(f"{arguments}, with {VARIANTS:,} stored variants: {megabytes:.0f} MB, {seconds:.1f} s")


if __name__ == "__main__":
    main()
