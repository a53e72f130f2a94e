import gc
import os
import shutil
from pathlib import Path

import pytest
from builders import labelled_folder, picture
from hypothesis import settings

from eosin_tf.model.loading import load_model
from eosin_tf.network.startup import load_tensorflow
from eosin_tf.tools.cli import OBJECTS_BETWEEN_COLLECTIONS

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")
if "PYTEST_XDIST_WORKER" in os.environ:  # The other workers have the other cores.
    for name in ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"):
        os.environ.setdefault(name, "1")
gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)  # As the commands do.
load_tensorflow()
gc.freeze()
_SLOWEST = ("test_training", "test_serving", "test_fine_tuning", "test_served_cells")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.stem not in _SLOWEST)  # Or one worker ends alone.
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker("browser")


@pytest.fixture(scope="session", autouse=True)
def own_state_folder(tmp_path_factory):
    """The review app remembers its addresses there."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="session")
def real_data():
    if "EOSIN_TEST_DATA" not in os.environ:
        pytest.skip("EOSIN_TEST_DATA is not set")
    return Path(os.environ["EOSIN_TEST_DATA"])


@pytest.fixture(scope="session")
def model():
    return load_model("default")


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    return labelled_folder(tmp_path_factory.mktemp("data"))


@pytest.fixture
def photo(tmp_path):
    return picture(tmp_path / "photo.png")
