"""The review page's server."""

import logging
import os
import socket
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from werkzeug.serving import WSGIRequestHandler, make_server, select_address_family

from vadkit._io.paths import PathLike
from vadkit.errors import VadkitError
from vadkit.report.detection_page import write_detection_page
from vadkit.review.access import KeyCheck, choose_key, is_loopback
from vadkit.review.live_folder import LiveFolder
from vadkit.review.retraining import Retrainer
from vadkit.review.routes import create_app

log = logging.getLogger(__name__)

_REPORT_SECONDS = 5.0


class _QuietHandler(WSGIRequestHandler):
    def log(self, *_: Any) -> None:
        """Addresses hold the key and the videos' names, and a line for each request helps nobody."""


def _listen(host: str, port: int) -> socket.socket:
    """Werkzeug would exit the process if this failed."""
    if not host:
        raise VadkitError("--host is empty. Give one of this machine's addresses, or leave it out.")
    try:
        return socket.create_server((host, port), family=select_address_family(host, port))
    except (OSError, OverflowError, TypeError) as error:
        raise VadkitError(
            f"Port {port} of {host} cannot be used ({error}). "
            "Give another --port, or none, and as --host one of this machine's own addresses."
        ) from error


def host_in_address(listening_on: str) -> str:
    """Give what a browser must ask for. Nobody can ask for "every address", so the machine's name stands for that."""
    if listening_on in ("0.0.0.0", "::"):
        return socket.gethostname()
    return f"[{listening_on}]" if ":" in listening_on else listening_on


class ReviewServer:
    """Serves from a thread of its own until it is closed."""

    def __init__(self, folder: Path, host: str, port: int) -> None:
        key = choose_key()
        self._folder, self._retrainer = LiveFolder(Path(os.path.abspath(folder))), Retrainer()
        app = create_app(self._folder, self._retrainer)
        with _listen(host, port) as listener:
            host, port = listener.getsockname()[:2]
            guarded = KeyCheck(app, key, is_local=is_loopback(host))
            self._server = make_server(host, port, guarded, True, request_handler=_QuietHandler, fd=listener.fileno())
        if not is_loopback(host):
            log.warning("The page and its key travel unencrypted. Use --host only on a network that you trust.")
        self.address = f"http://{host_in_address(host)}:{port}/?key={key}"
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True)
        self._thread.start()
        self._closing, self._reported_marks = threading.Event(), self._folder.stamps()[1]
        self._reporter = threading.Thread(target=self._keep_report_current, daemon=True)
        self._reporter.start()

    def _keep_report_current(self) -> None:
        """The report shows the verdicts too. A large one takes seconds to write, so no mark waits for it."""
        is_last = False
        while not is_last:
            is_last = self._closing.wait(_REPORT_SECONDS)
            marks = self._folder.stamps()[1]
            if marks != self._reported_marks:
                with suppress(OSError, VadkitError):  # the page itself shows what is wrong with the folder
                    write_detection_page(self._folder.now().detections, self._folder.path)
                    self._reported_marks = marks

    def wait(self) -> None:
        with self:
            self._thread.join()

    def close(self) -> None:
        self._server.shutdown()
        self._retrainer.stop()
        self._closing.set()
        self._thread.join()
        self._reporter.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def serve_review(folder: PathLike, *, port: int = 0, host: str = "127.0.0.1") -> ReviewServer:
    """Start serving a detections folder's review page, as `vadkit review` does.

    Args:
        folder: What `detect` or `watch` wrote, or is still writing. The marks go into its `marks.csv`.
        port: The port to listen on. With 0, a free one is taken.
        host: The address to listen on. With this machine's address on a network, a phone there can open the page.

    Returns:
        The running server, with its `address`, `wait()` and `close()`. A `with` block closes it.
        The address holds a random key, without which every request is refused.
    """
    return ReviewServer(Path(folder), host, port)
