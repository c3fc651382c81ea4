import pytest

from tests.helpers import extract, write_video


@pytest.fixture(scope="session")
def long_job(tmp_path_factory):
    """Videos that take some seconds with five crops, and the store of an undisturbed run."""
    folder = tmp_path_factory.mktemp("long-job")
    for seed, (name, frames) in enumerate({"a": 40, "b": 2400, "c": 300, "d": 100}.items()):
        write_video(folder / "videos" / f"{name}.mp4", frames, seed=seed, preset="ultrafast")
    extract(folder / "videos", folder / "expected", crops=5)
    return folder / "videos", folder / "expected"
