"""The review page's requests."""

import io
import tempfile
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote

import msgspec
from flask import Flask, Response, abort, request, send_file

from vadkit._io.files import check_inside
from vadkit.data.detections.folder import MEDIA
from vadkit.data.labels.marks import Mark, Verdict
from vadkit.data.labels.values import parse_seconds
from vadkit.errors import VadkitError
from vadkit.report.pages import render_page
from vadkit.review.exporting import write_incident
from vadkit.review.live_folder import STATES, LiveFolder
from vadkit.review.retraining import Retraining, marked_runs
from vadkit.review.review_page import ReviewPage
from vadkit.review.sources import reading_source
from vadkit.video.excerpts.previews import encode_part

PART_SECONDS = 6
_HEADERS = {
    "Cache-Control": "no-store",  # footage that is forgotten here must not stay in the browser
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # the address holds the key
    "X-Content-Type-Options": "nosniff",
}
_decoding = threading.Lock()  # a reader takes over the process's standard error


class _Incident(msgspec.Struct):
    video: str
    start: float


class _Verdict(_Incident):
    verdict: Verdict


class _Typed(msgspec.Struct):
    video: str
    start: str
    end: str
    verdict: Verdict


class _Change(msgspec.Struct):
    add: list[Mark] = []
    remove: list[Mark] = []


class _Training(msgspec.Struct):
    run: str


def _query() -> dict[str, str]:
    """Not Flask's, which garbles a file name that is no UTF-8."""
    return dict(parse_qsl(request.query_string.decode("latin-1"), errors="surrogateescape"))


def _body(kind: Any) -> Any:
    body = msgspec.convert(request.get_json(), kind)
    if hasattr(body, "video"):
        body.video = unquote(body.video, errors="surrogateescape")
    return body


def _seconds(text: str) -> float | None:
    try:
        return parse_seconds(text.strip())
    except ValueError as error:
        raise VadkitError(f"{text!r} {error}.") from None


def _refusal(error: Exception) -> Response:
    return Response(str(error).encode(errors="replace"), 400, mimetype="text/plain")


def create_app(folder: Path) -> Flask:
    app, desk, retraining = Flask(__name__, static_folder=None), LiveFolder(folder), Retraining()
    app.config["MAX_CONTENT_LENGTH"] = 1_000_000
    app.after_request(lambda response: response.headers.update(_HEADERS) or response)
    for kind in VadkitError, OSError, msgspec.ValidationError:
        app.register_error_handler(kind, _refusal)

    @app.get("/")
    def page() -> bytes:
        version, view = desk.version, ReviewPage(snapshot := desk.now(), _query())
        values = {"runs": marked_runs(snapshot), "outcome": retraining.outcome, "part_seconds": PART_SECONDS}
        return render_page("review.html", view=view, version=version, states=STATES.values(), **values)

    @app.get("/version")
    def version() -> str:
        return desk.version

    @app.get(f"/{MEDIA}/<path:name>")
    def media(name: str) -> Response:
        file = f"{MEDIA}/{name}"
        if not any(file in card.found.media for card in desk.now().cards) or not (folder / file).is_file():
            abort(404)
        return send_file(check_inside(folder / file, folder))

    @lru_cache(maxsize=16)
    def encoded(source: Path, _fingerprint: str | None, video: str, part: int) -> bytes:
        timeline = desk.now().video(video).timeline
        return encode_part(source, timeline, part * PART_SECONDS, (part + 1) * PART_SECONDS)

    @app.get("/part/<int:part>")
    def play(part: int) -> Response:
        video = desk.now().video(_query().get("video", ""))
        if part * PART_SECONDS >= video.times[-1]:
            abort(404)
        with _decoding, reading_source(video) as source:
            return send_file(io.BytesIO(encoded(source, video.source.get("fingerprint"), video.id, part)), "video/webm")

    @app.post("/verdict")
    def judge() -> Any:
        body = _body(_Verdict)
        return desk.judge(body.video, body.start, body.verdict)

    @app.post("/mark")
    def mark() -> Any:
        if (start := _seconds((body := _body(_Typed)).start)) is None:
            raise VadkitError("The mark has no start. Click the curve, or type a time such as 1:23.5.")
        return desk.mark(Mark(body.video, start, _seconds(body.end), body.verdict))

    @app.post("/change")
    def change() -> Any:
        body = _body(_Change)
        return desk.change(body.add, body.remove)

    @app.post("/export")
    def export() -> Response:
        body, snapshot = _body(_Incident), desk.now()
        with _decoding, tempfile.TemporaryDirectory() as scratch:
            made = write_incident(snapshot.detections, snapshot.card(body.video, body.start), Path(scratch))
            response = send_file(Path(made["file"]).open("rb"), "video/mp4")  # noqa: SIM115 - closed once it is sent
        response.headers["X-File-Name"] = quote(Path(made["file"]).name)
        return response

    @app.post("/train")
    def train() -> Any:
        if (run := _body(_Training).run) not in marked_runs(desk.now()):
            raise VadkitError("None of that run's videos has a mark. Reload the page.")
        retraining.run(folder / run, desk.marks_file)
        return {}

    return app
