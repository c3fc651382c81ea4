"""Measure `vadkit watch` on cameras that MediaMTX serves: whether it keeps up, its cost, and how soon it alerts.

    python -m scripts.benchmark_watch

The footage is drawn: six walkers who never rest, sensor noise, and a runner every 20 s. All cameras show the same
stream, so they ask for the network together and alert together. It needs scripts/install_servers.sh.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from itertools import count
from pathlib import Path

import av
import numpy as np
import psutil

from scripts.servers import MediaMtx, missing_servers

WIDTH, HEIGHT, FPS = 640, 360, 10
LOOP_FRAMES, RUNNER = 200, range(100, 120)
VADKIT = [sys.executable, "-m", "vadkit"]


def frames(loops: int, runner: range) -> Iterator[np.ndarray]:
    random = np.random.default_rng(0)
    room, person = (
        random.integers(0, 256, (*size, 3), np.uint8).repeat(8, 0).repeat(8, 1) for size in ((45, 80), (8, 4))
    )
    for number in range(loops * LOOP_FRAMES):
        frame = room // 4 + 40 + random.integers(0, 6, (HEIGHT, WIDTH, 1), np.uint8)
        people = [(20 + 50 * lane, 3 * abs((number + 33 * lane) % LOOP_FRAMES - 100) + 55 * lane) for lane in range(6)]
        if number in runner:
            people.append((150, 20 + 14 * (number - runner.start)))
        for top, left in people:
            frame[top : top + 64, left : left + 32] = person
        yield frame


def encode(path: Path, pictures: Iterator[np.ndarray]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=FPS, options={"preset": "veryfast", "g": "20", "bf": "0"})
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        container.mux(stream.encode())
    return path


def publish(video: Path, address: str, onsets: list[float], stop: threading.Event) -> None:
    """Send the video again and again at its own pace, and note when the runner's first frame leaves."""
    with av.open(str(video)) as source, av.open(address, "w", format="rtsp", options={"rtsp_transport": "tcp"}) as out:
        stream, packets = out.add_stream_from_template(source.streams.video[0]), list(source.demux())[:LOOP_FRAMES]
        began = time.time()
        for number in count():
            if stop.wait(began + number / FPS - time.time()):
                return
            packet = packets[number % LOOP_FRAMES]
            packet.pts = packet.dts = round(number / FPS / packet.time_base)
            packet.stream = stream
            if number % LOOP_FRAMES == RUNNER.start:
                onsets.append(time.time())
            out.mux(packet)


def statuses(folder: Path) -> list[dict]:
    path = folder / "incidents" / "status.json"
    return list(json.loads(path.read_text())["cameras"].values()) if path.exists() else [{"state": "connecting"}]


def observe(folder: Path, seconds: float, onsets: list[float]) -> dict:
    alerts: list[tuple[float, dict]] = []
    with psutil.Popen([*VADKIT, "watch", "site.toml"], cwd=folder, stdout=subprocess.PIPE) as watch:
        try:
            listen = threading.Thread(
                target=alerts.extend, args=(((time.time(), json.loads(x)) for x in watch.stdout),)
            )
            listen.start()
            while any(each["state"] in ("connecting", "down") for each in statuses(folder)):
                assert watch.poll() is None, "the watch has ended"
                time.sleep(0.2)
            family, memory = [watch, *watch.children()], []
            began, cpu = time.time(), -sum(sum(each.cpu_times()[:2]) for each in family)
            while time.time() - began < seconds:
                time.sleep(1)
                memory.append(
                    np.sum([(size.rss, size.pss) for size in map(psutil.Process.memory_full_info, family)], 0)
                )
            ended, cpu = time.time(), cpu + sum(sum(each.cpu_times()[:2]) for each in family)
            cameras = statuses(folder)
        finally:
            watch.terminate()
        listen.join()
    starts = [(at, alert) for at, alert in alerts if alert["state"] == "start" and at > began]
    runners = [onset for onset in onsets if began < onset < ended - 5]
    delays = [at - onset for onset in runners for at, _ in starts if 0 < at - onset < 5]
    # By the alert's own clock: from the arrival of the last frame of the step that raised it.
    lags = [at - datetime.fromisoformat(alert["time"]).timestamp() - alert["seconds"] for at, alert in starts]
    return {
        "cameras": len(cameras),
        "seconds": round(ended - began),
        "dropped_seconds": sum(each["dropped_seconds"] for each in cameras),
        "cores_used": round(cpu / (ended - began), 2),
        "cpu_seconds_per_footage_second": round(cpu / (ended - began) / len(cameras), 3),
        "peak_resident_gigabytes": round(np.max(memory, axis=0)[0] / 1e9, 2),  # shared libraries count many times
        "peak_proportional_gigabytes": round(np.max(memory, axis=0)[1] / 1e9, 2),
        "runners_shown": len(runners) * len(cameras),
        "runners_alerted": len(delays),
        "alerts": len(starts),
        "median_and_longest_seconds_from_runner_to_alert": np.quantile(delays or np.nan, [0.5, 1]).round(2).tolist(),
        "median_and_longest_seconds_from_step_to_alert": np.quantile(lags or np.nan, [0.5, 1]).round(2).tolist(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cameras", type=int, default=8)
    parser.add_argument("--backbone", choices=("scene", "motion"), default="scene")
    parser.add_argument("--seconds", type=float, default=65)
    parser.add_argument("--work", type=Path, help="keeps the footage and the run for the next time")
    options = parser.parse_args()
    if missing := missing_servers():
        sys.exit(missing)
    with tempfile.TemporaryDirectory() as name, closing(MediaMtx(Path(name))) as server:
        folder = Path(name)
        work = (options.work or folder).absolute()
        if not (work / "run").exists():
            encode(work / "videos/normal/room.mp4", frames(2, range(0)))
            encode(work / "live.mp4", frames(1, RUNNER))
            for command in (["extract", "--backbone", options.backbone], ["train", "--out", "run"]):
                subprocess.run([*VADKIT, *command], cwd=work, check=True, stdout=sys.stderr)
        cameras = (f'[[camera]]\nname = "{n}"\nsource = "{server.address("live")}"' for n in range(options.cameras))
        (folder / "site.toml").write_text("\n".join([f"run = {json.dumps(str(work / 'run'))}", *cameras]))
        onsets, stop = list[float](), threading.Event()
        address = f"rtsp://127.0.0.1:{server.port}/live"
        camera = threading.Thread(target=publish, args=(work / "live.mp4", address, onsets, stop))
        camera.start()
        try:
            print(json.dumps(observe(folder, options.seconds, onsets), indent=1))
        finally:
            stop.set()
            camera.join()


if __name__ == "__main__":
    main()
