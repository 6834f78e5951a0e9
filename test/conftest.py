import fcntl
import os
from pathlib import Path

import pytest
from hypothesis import settings
from support import run, write_caddy_tree, write_class_folders

from scripts.harness import private_ros

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=150, database=None
)
settings.load_profile("seeded")

IS_WORKER = "PYTEST_XDIST_WORKER" in os.environ
if IS_WORKER:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # the other cores have workers of their own


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("ONBOARD_VISION_DATA"):
        pytest.skip("needs real data: set ONBOARD_VISION_DATA")
    return Path(os.environ["ONBOARD_VISION_DATA"])


@pytest.fixture(scope="session")
def format_1_model():
    """The diver model that 0.1.0 shipped."""
    return Path(__file__).parent / "dare" / "format_1_model"


@pytest.fixture
def ros():
    with private_ros() as harness:
        yield harness


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """Class folders of drawn stereo pairs, with train/ and test/."""
    root = tmp_path_factory.mktemp("shapes")
    write_class_folders(root / "train", clips=6, frames=10)
    write_class_folders(root / "test", clips=2, frames=3, seed=1)
    return root


@pytest.fixture(scope="session")
def caddy_tree(tmp_path_factory):
    return write_caddy_tree(tmp_path_factory.mktemp("caddy"))


@pytest.fixture(scope="session")
def shape_model(shapes, tmp_path_factory):
    """The default recipe, on the drawn pairs. The first worker to ask trains it for all."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if IS_WORKER else own) / "shape_model"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            run("dare", "train", shapes, "--output", folder, "--epochs", 4)
    return folder
