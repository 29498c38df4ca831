import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import polyprep
from polyprep.sources.generated import generate_dump
from polyprep.store.stage import Writer

settings.register_profile(
    "quick", max_examples=60, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("POLYPREP_TEST_DATA"):
        pytest.skip("POLYPREP_TEST_DATA does not name the real data")
    return Path(os.environ["POLYPREP_TEST_DATA"])


@pytest.fixture(scope="session")
def raw(tmp_path_factory):
    """A generated dump with images. Read-only: `own_raw` is a copy to change."""
    folder = tmp_path_factory.mktemp("raw")
    generate_dump(Writer(folder), outfits=80)
    return folder


@pytest.fixture(scope="session")
def built(raw, tmp_path_factory):
    """The default build of `raw`. Read-only: `own_dataset` is a copy to change."""
    return polyprep.build(raw, tmp_path_factory.mktemp("built") / "dataset").path


@pytest.fixture
def own_raw(raw, tmp_path):
    return shutil.copytree(raw, tmp_path / "raw")


@pytest.fixture
def own_dataset(built, tmp_path):
    return shutil.copytree(built, tmp_path / "dataset")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
