"""Whatever write fails, a command says which, and what was there stays whole."""

import errno
import os
import resource
import signal
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import pytest

import vadkit
from tests.helpers import litter, planted_bags, write_store, write_table
from vadkit._io.folders import locked
from vadkit.cli import main

TRAIN = ["train", "--features=store", "--model=arnet", "--set=epochs=1", "--calibration=none"]
DETECT = ["detect", "run", "store", "--out=out"]
PACK = ["release", "pack", "store", "--out=out"]
COMMANDS = {
    "train": ([], [*TRAIN, "--out=out"]),
    "table": ([], ["train", "--table=t.npz", "--model=devnet", "--set=epochs=1", "--out=out"]),
    "detect": ([*DETECT, "--threshold=0.2"], [*DETECT, "--threshold=0.6"]),
    "pack": ([], PACK),
    "import": ([], ["release", "import", "store", "--out=out"]),
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bags, _, _ = planted_bags(2)
    write_store(Path("store"), {"normal/a": bags[0], "abnormal/b": bags[1]})
    write_table("t.npz")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", COMMANDS)
def test_each_write_fails_in_turn(name, monkeypatch, capsys):
    earlier, command = COMMANDS[name]
    assert not earlier or main([*TRAIN, "--out=run"]) == main(earlier) == 0
    before, sync = contents("out"), os.fsync

    def failing(descriptor):
        if next(calls) == turn:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", failing)
    for turn in count():
        calls, _ = count(), capsys.readouterr()
        if main(command) == 0:
            break
        message = capsys.readouterr().err.splitlines()[-1]
        assert ": out/" in message or ": rows-of-" in message
        assert "No space left on device" in message and "partial" not in message and not list(Path().glob("rows-of-*"))
        assert before.items() <= contents("out").items() and not list(Path().rglob("*.partial")), turn
    assert turn >= 2 and litter(Path()) == []


def test_a_full_disk_does_not_crash_hdf5():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    done = subprocess.run(
        [sys.executable, "-B", "-m", "vadkit", *PACK], preexec_fn=limit, capture_output=True, text=True
    )
    assert done.returncode == 2 and "out/shard-00000.h5: cannot be written (File too large)" in done.stderr
    assert "Traceback" not in done.stderr and main(PACK) == 0


@pytest.mark.parametrize("name", ["detect", "pack", "import"])
def test_a_second_writer_is_refused(name, capsys):
    assert name != "detect" or main([*TRAIN, "--out=run"]) == 0
    with locked(Path("out")):
        assert main(COMMANDS[name][1]) == 2 and "another vadkit is writing it" in capsys.readouterr().err


def test_a_rerun_removes_what_a_killed_one_left():
    Path(".out.0123abcd.partial").mkdir()
    assert main(COMMANDS["train"][1]) == 0 and litter(Path()) == []


@pytest.mark.parametrize("name", ["pack", "import"])
def test_a_rerun_keeps_corrected_labels(name):
    Path("l.csv").write_text("video,split,label,start_frame,end_frame\na,train,0,,\nb,test,1,16,32")
    assert main([*COMMANDS[name][1], "--labels=l.csv"]) == 0
    corrected = Path("out/labels.csv").read_text().replace(",32,", ",48,")
    Path("out/labels.csv").write_text(corrected)
    assert main(COMMANDS[name][1]) == 0 and Path("out/labels.csv").read_text() == corrected and ",48," in corrected
    assert vadkit.release.verify("out")["failed"] == {}


def test_a_ctrl_c_that_lands_in_a_finaliser_still_interrupts(monkeypatch):
    class Finalised:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    def run(_options):
        Finalised()
        for _ in range(500):
            time.sleep(0.01)
        return {}

    monkeypatch.setattr("vadkit.cli.release.run", run)
    assert main(PACK) == 130


def test_a_reader_that_stops_early_gets_no_traceback():
    command = [sys.executable, "-m", "vadkit", "release", "info", "store"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Broken" not in process.stderr.read() and process.wait() == 0
