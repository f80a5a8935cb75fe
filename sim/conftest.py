import shutil
import sys
from pathlib import Path

import pytest
from filelock import FileLock

# The benches and their helpers are plain modules, which cocotb imports inside the simulator.
sys.path.insert(0, str(Path(__file__).parent))


@pytest.fixture(scope="session")
def need():
    """Skips a test if one of these programs is not installed."""

    def check(*programs):
        for program in programs:
            if not shutil.which(program):
                pytest.skip(f"{program} is not installed")

    return check


@pytest.fixture(scope="session")
def written(tmp_path_factory, worker_id):
    """The folder of one of `CORES`' bundles, whose module is KEY_DESIGN."""
    from cores import bundle

    root = tmp_path_factory.getbasetemp()
    root = root if worker_id == "master" else root.parent  # which parallel workers share

    def write(key):
        folder = root / f"{key}_bundle"
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                bundle(key).write(folder)
        return folder

    return write
