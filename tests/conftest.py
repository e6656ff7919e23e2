"""What all tests share: the optional outside data, a private model store, and a clean way out of bpy."""

import os
import sys
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party references, rigs and clips beside the checkout."""
    if not (SHARED / "reference").is_dir():
        pytest.skip("needs the third-party data in ../shared")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def private_store(tmp_path_factory):
    """Keep the tests away from the user's own models and caches."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KINEMIME_HOME", str(tmp_path_factory.mktemp("store")))
        yield


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main():
    """The bpy module can hang or crash while Python shuts down, so leave without that."""
    status = yield
    if "bpy" in sys.modules:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
    return status
