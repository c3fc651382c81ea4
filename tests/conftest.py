from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("vadkit", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("vadkit")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    if not SHARED_DATA.is_dir():
        pytest.skip(f"the real data is not at {SHARED_DATA}")
    return SHARED_DATA


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VADKIT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
