"""Real servers on 127.0.0.1, for the tests and the benchmark of `vadkit watch`. install_servers.sh installs them."""

import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PASSWORD = "s3cr@t#w0rd"
ESCAPED_PASSWORD = "s3cr%40t%23w0rd"
_PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin", str(Path(__file__).parents[1] / "build/servers/bin")])


def missing_servers() -> str | None:
    missing = [name for name in ("mediamtx", "mosquitto", "ffmpeg") if not shutil.which(name, path=_PATH)]
    return f"{', '.join(missing)} not found: run scripts/install_servers.sh" if missing else None


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Server:
    """It can be closed and started again on the same port."""

    def __init__(self, command: list[str], port: int, log: Path) -> None:
        self._command, self.port, self.log = command, port, log
        self.start()

    def start(self) -> None:
        with self.log.open("a") as log:
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log, env={"PATH": _PATH})
        while self._process.poll() is None:
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.05)
        raise subprocess.SubprocessError(self.log.read_text())

    def close(self) -> None:
        self._process.terminate()
        self._process.wait()


class MediaMtx(Server):
    """Anyone may publish, and the user `viewer` may read."""

    def __init__(self, folder: Path, transport: str = "tcp") -> None:
        port, rtp, self.hls_port = free_port(), free_port() // 2 * 2, free_port()
        self._transport = transport
        settings = {
            "rtmp": False,
            "webrtc": False,
            "srt": False,
            "rtspAddress": f"127.0.0.1:{port}",
            "rtspTransports": [transport],
            "readTimeout": "300s",
            "rtpAddress": f"127.0.0.1:{rtp}",
            "rtcpAddress": f"127.0.0.1:{rtp + 1}",
            "hlsAddress": f"127.0.0.1:{self.hls_port}",
            "hlsVariant": "mpegts",
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": "viewer", "pass": PASSWORD, "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
        }
        path = folder / f"mediamtx-{port}.yml"
        path.write_text(json.dumps(settings))
        super().__init__(["mediamtx", str(path)], port, path.with_suffix(".log"))

    def address(self, camera: str, password: str = ESCAPED_PASSWORD) -> str:
        return f"rtsp://viewer:{password}@127.0.0.1:{self.port}/{camera}"

    @contextmanager
    def camera(self, name: str, video: Path) -> Iterator[subprocess.Popen]:
        """Play a video again and again, at its own pace."""
        announced = f"path '{name}'"
        before = self.log.read_text().count(f"publishing to {announced}")
        play = ["ffmpeg", "-nostdin", "-v", "error", "-re", "-stream_loop", "-1", "-i", str(video), "-c", "copy"]
        send = ["-f", "rtsp", "-rtsp_transport", self._transport, f"rtsp://127.0.0.1:{self.port}/{name}"]
        with subprocess.Popen([*play, *send], stderr=subprocess.DEVNULL) as process:
            try:
                while self.log.read_text().count(f"publishing to {announced}") == before:
                    assert process.poll() is None, self.log.read_text()
                    time.sleep(0.05)
                yield process
            finally:
                process.kill()


class Mosquitto(Server):
    """The user `vadkit` may connect. Sessions outlast a restart, at which `access_list` is read again."""

    def __init__(self, folder: Path) -> None:
        port, users, self.access_list = free_port(), folder / "mosquitto.users", folder / "mosquitto.acl"
        self.access_list.write_text("user vadkit\ntopic readwrite #\n")
        subprocess.run(["mosquitto_passwd", "-b", "-c", str(users), "vadkit", PASSWORD], check=True)
        lines = [f"listener {port} 127.0.0.1", f"password_file {users}", "user root"]  # it stays whoever started it
        lines += ["persistence true", f"persistence_location {folder}/", f"acl_file {self.access_list}"]
        path = folder / "mosquitto.conf"
        path.write_text("\n".join(lines) + "\n")
        super().__init__(["mosquitto", "-c", str(path)], port, folder / "mosquitto.log")

    def address(self, password: str = ESCAPED_PASSWORD) -> str:
        return f"mqtt://vadkit:{password}@127.0.0.1:{self.port}"
