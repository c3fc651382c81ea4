"""Real signals, a real full disk, and real decoder processes that die or freeze."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

import vadkit
from tests.helpers import assert_same_features, extract, extract_command, litter, slow, wait_until
from vadkit.video import process

ALL_CLIPS = 3 + 150 + 19 + 7


def start(videos, store):
    """Start the command, saving its progress after every row instead of every few seconds."""
    code = "from vadkit.data.features import store_writer; store_writer.CHECKPOINT_SECONDS = 0; import vadkit.__main__"
    command = [sys.executable, "-c", code, *extract_command(videos, store, crops=5)[3:]]
    return psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, process_group=0)


def is_well_into_the_long_video(store):
    with suppress(FileNotFoundError):
        return any(path.stat().st_size > 30 * 5 * 96 * 4 for path in store.glob(".*.partial"))


def decoders(parent):
    found = []
    for child in parent.children():
        with suppress(psutil.Error):
            found += [child] if "vadkit.video.worker" in child.cmdline() else []
    return found


def has_ended(child):
    with suppress(psutil.NoSuchProcess):
        return child.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_leaves_whole_videos_only_and_resumes_inside_a_video(long_job, tmp_path, fault):
    videos, expected = long_job
    command = start(videos, tmp_path)
    wait_until(lambda: is_well_into_the_long_video(tmp_path))
    children = decoders(command)
    os.killpg(command.pid, fault)
    _, errors = command.communicate(timeout=60)
    assert command.returncode == (130 if fault == signal.SIGINT else -fault) and "Traceback" not in errors
    assert children and wait_until(lambda: all(map(has_ended, children)))
    assert list(vadkit.open_features(tmp_path)) == ["a"]

    assert extract(videos, tmp_path, crops=5).clips < ALL_CLIPS - 25
    assert_same_features(tmp_path, expected)
    assert litter(tmp_path) == []


@pytest.mark.parametrize("renames", [slow(1), slow(2), 3], ids=["store.json", "description", "array"])
def test_a_kill_just_before_each_rename_is_recovered(long_job, tmp_path, renames):
    video = long_job[0] / "a.mp4"
    code = f"""
import itertools, os, sys
count = itertools.count(1)
def kill(event, arguments):
    if event == "os.rename" and str(arguments[0]).endswith(".partial") and next(count) == {renames}:
        os.kill(os.getpid(), 9)
sys.addaudithook(kill)
import vadkit.__main__
"""
    killed = subprocess.run([sys.executable, "-c", code, *extract_command(video, tmp_path, crops=5)[3:]])
    assert killed.returncode == -9 and not list(tmp_path.glob("*.npy"))
    extract(video, tmp_path, crops=5)
    assert (tmp_path / "a.npy").read_bytes()[:128] == (long_job[1] / "a.npy").read_bytes()[:128]
    assert litter(tmp_path) == []


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(f"mount -t tmpfs -o size=128k tmpfs {tmp_path}", shell=True, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root on Linux")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_stops_the_run_and_keeps_what_was_done(long_job, small_disk):
    videos, expected = long_job
    with pytest.raises(vadkit.VadkitError, match=r"No space left.*finished videos stay"):
        extract(videos, small_disk, crops=5)
    assert list(vadkit.open_features(small_disk)) == ["a"]
    subprocess.run(["mount", "-o", "remount,size=10m", small_disk], check=True)
    assert extract(videos, small_disk, crops=5).clips < ALL_CLIPS - 25
    assert_same_features(small_disk, expected)
    assert litter(small_disk) == []


def decoder_reading(name):
    for child in decoders(psutil.Process()):
        with suppress(psutil.Error):
            if any(file.path.endswith(name) for file in child.open_files()):
                return child


@pytest.mark.parametrize(
    ("fault", "cause", "times"),
    [
        (signal.SIGSEGV, "crashed", 1),
        slow(signal.SIGSEGV, "crashed", 2),
        slow(signal.SIGSTOP, "hung", 1),
        (signal.SIGSTOP, "hung", 2),
    ],
)
def test_a_lost_decoder_is_replaced_and_a_file_that_loses_two_fails_alone(
    long_job, tmp_path, monkeypatch, fault, cause, times
):
    videos, expected = long_job
    monkeypatch.setattr(process, "STALL_SECONDS", 4)
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(extract, videos, tmp_path, crops=5)
        wait_until(lambda: (tmp_path / "a.npy").exists())
        for _ in range(times):
            victim = wait_until(lambda: decoder_reading("b.mp4"))
            victim.send_signal(fault)
            wait_until(lambda victim=victim: has_ended(victim))
        summary = job.result()
    assert litter(tmp_path) == []
    if times == 2:
        assert summary.extracted == ["a", "c", "d"] and f"b.mp4: its decoder {cause}" in summary.failed["b"]
    else:
        assert_same_features(tmp_path, expected)


def test_two_commands_share_one_store_without_doing_a_video_twice(long_job, tmp_path):
    videos, expected = long_job
    commands = [start(videos, tmp_path) for _ in range(2)]
    results = [json.loads(command.communicate(timeout=300)[0]) for command in commands]
    assert [command.returncode for command in commands] == [0, 0]
    assert sorted(results[0]["extracted"] + results[1]["extracted"]) == ["a", "b", "c", "d"]
    assert_same_features(tmp_path, expected)
    assert litter(tmp_path) == []
