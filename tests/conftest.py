import shutil
import signal
import sys
import warnings
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from playwright.sync_api import sync_playwright

import vadkit
from tests.helpers import BRIEFLY, extract, flashing_frames, write_video

settings.register_profile("vadkit", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("vadkit")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

# Two test processes share the cores, and small networks gain nothing from threads.
torch.set_num_threads(1)
# A background job ignores Ctrl-C, and so would the commands that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


def warn_the_caller(message, category=None, stacklevel=1, *arguments, warn=warnings.warn, **options):
    """Address a library's warning to vadkit where vadkit called the function that warns, so that the filters see it.

    A warning without a `stacklevel`, as torch's were of TorchScript's end, names only the library's own line.
    """
    caller = sys._getframe(1).f_back
    if stacklevel == 1 and caller and caller.f_globals.get("__name__", "").startswith("vadkit."):
        stacklevel = 2
    warn(message, category, stacklevel + 1, *arguments, **options)


warnings.warn = warn_the_caller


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


@pytest.fixture(scope="session")
def flash_run(tmp_path_factory):
    """A run that has learnt from real video files to find red flashes."""
    folder = tmp_path_factory.mktemp("flashes")
    for number in range(8):
        kind, flashes = ("abnormal", [(16, 48)]) if number % 2 else ("normal", [])
        write_video(folder / "videos" / kind / f"{number}.mp4", flashing_frames(64, *flashes, seed=number // 2))
    extract(folder / "videos", folder / "store")
    return vadkit.train(folder / "store", segments=4, settings=BRIEFLY, out=folder / "run", progress=False).path


@pytest.fixture
def browse():
    """Open a page from disk, and fail on any console error or any request that is not for a file."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    faults = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
        yield lambda path: page.goto(path.absolute().as_uri()) and page
    assert not faults
