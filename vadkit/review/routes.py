"""The review page's requests."""

import io
import tempfile
import threading
import time
from datetime import date, datetime, timedelta
from datetime import time as TimeOfDay
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qsl, quote, unquote

import msgspec
from flask import Flask, Response, abort, request, send_file
from msgspec.structs import replace

from vadkit._io.files import check_inside
from vadkit.data.detections.folder import MEDIA, file_state
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.incident import Incident
from vadkit.data.detections.site_state import ADJUSTMENTS_FILE, STATUS_FILE, Region, picture_path
from vadkit.data.labels.marks import Verdict
from vadkit.data.labels.values import parse_seconds
from vadkit.errors import VadkitError
from vadkit.report.cards import Card
from vadkit.report.pages import render_page
from vadkit.review.exporting import write_incident
from vadkit.review.live_folder import LiveFolder
from vadkit.review.marking import MarkChange, MarkEditor, Outcome, spell_mark
from vadkit.review.playback import PART_SECONDS, PartEncoder
from vadkit.review.retraining import Retrainer, candidates_of
from vadkit.review.review_page import ROWS_A_PAGE, ReviewPage
from vadkit.review.searching import Searcher
from vadkit.review.site_control import SiteControl, camera_tiles
from vadkit.review.sources import is_at_hand

_REDRAW_SECONDS = 5  # for what no file tells, such as a watch that has fallen silent or a source that is back
_LONGEST_BY_CLOCK = timedelta(hours=1)
_HEADERS = {
    "Cache-Control": "no-store",  # footage that is forgotten here must not stay in the browser
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # the address holds the key
    "X-Content-Type-Options": "nosniff",
}
_decoding = threading.Lock()  # a reader takes over the process's standard error
Body = TypeVar("Body")


class _InVideo(msgspec.Struct):
    video: str

    def __post_init__(self) -> None:
        self.video = unquote(self.video, errors="surrogateescape")


class _Stretch(_InVideo):
    start: float
    end: float


class _OneIncident(msgspec.Struct):
    incident: int


class _Verdict(_OneIncident):
    end: float  # as far as the page showed it
    verdict: Verdict


class _TypedMark(_InVideo):
    start: str
    end: str
    verdict: Verdict


class _ClockTime(msgspec.Struct):
    camera: str
    day: date
    start: str
    end: str = ""
    verdict: Verdict | None = None  # without one, the moment is only shown


class _Phrase(msgspec.Struct):
    text: str


class _Run(msgspec.Struct):
    run: str
    camera: str = ""


class _Region(msgspec.Struct):
    camera: str
    region: Region


def _query() -> dict[str, str]:
    """Not Flask's, which garbles a file name that is no UTF-8."""
    return dict(parse_qsl(request.query_string.decode("latin-1"), errors="surrogateescape"))


def _body(kind: type[Body]) -> Body:
    return msgspec.convert(request.get_json(), kind)


def _answer(outcome: Outcome, **more: object) -> dict[str, Any]:
    return {**msgspec.to_builtins(outcome), **more}


def _seconds(text: str) -> float | None:
    try:
        return parse_seconds(text.strip())
    except ValueError as error:
        raise VadkitError(f"{text!r} {error}.") from None


def _time_on(day: date, text: str) -> datetime:
    try:
        return datetime.combine(day, TimeOfDay.fromisoformat(text))
    except ValueError:
        raise VadkitError(f"{text!r} is no time of day. Write one such as 14:05:30.") from None


def _refusal(error: Exception) -> Response:
    return Response(str(error).encode(errors="replace"), 400, mimetype="text/plain")


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _add_page(app: Flask, folder: LiveFolder, retrainer: Retrainer) -> None:
    searcher = Searcher(folder)

    @app.post("/search")
    def search() -> dict[str, Any]:
        if refusal := searcher.search(_body(_Phrase).text).refusal:
            raise VadkitError(refusal)
        return _answer(Outcome(""))

    @app.get("/version")
    def version() -> str:
        """Give what changes whenever the page would."""
        training = retrainer.latest
        progress = training and (training.out, training.is_over or training.seconds)
        site = file_state(folder.path / STATUS_FILE), file_state(folder.path / ADJUSTMENTS_FILE)
        return str(hash((folder.stamps(), site, progress, time.monotonic() // _REDRAW_SECONDS)))

    @app.get("/")
    def page() -> bytes:
        versions = {"version": version(), "folder_version": hash(folder.stamps())}
        snapshot, tiles = folder.now(), camera_tiles(folder.path)
        query = _query()
        found = searcher.recall(query["text"]) if query.get("text") else None
        return render_page(
            "review.html",
            page=ReviewPage(snapshot, tiles, found, query),
            folder=folder,
            candidates=candidates_of(snapshot, tiles),
            training=retrainer.latest,
            rows_a_page=ROWS_A_PAGE,
            **versions,
        )


def _card_for_stretch(video: Footage, start: float, end: float) -> Card:
    """A missed event, or a moment that a search found, is exported as an incident would be."""
    first, last = video.timeline.frames_at([start, end]).tolist()
    stretch = Incident(start=start, end=end, start_frame=first, end_frame=last, score=0.0, peak=start)
    if video.incidents and not is_at_hand(video):  # all that a watch has of it is the excerpt
        own = video.incidents[0]
        stretch = replace(stretch, excerpt=own.excerpt, excerpt_start=own.excerpt_start, excerpt_end=own.excerpt_end)
    return Card(video, stretch)


def _add_footage(app: Flask, folder: LiveFolder) -> None:
    parts = PartEncoder()

    @app.get(f"/{MEDIA}/<path:name>")
    def media(name: str) -> Response:
        file = f"{MEDIA}/{name}"
        if not any(file in card.incident.media for card in folder.now().cards) or not (folder.path / file).is_file():
            abort(404)
        path, part = check_inside(folder.path / file, folder.path), request.args.get("part", type=int)
        if part is None:
            return send_file(path)
        with _decoding:
            return send_file(io.BytesIO(parts.of_excerpt(path, part)), "video/webm")

    @app.get("/picture")
    def picture() -> Response:
        file = picture_path(folder.path, _query().get("camera", ""))
        if not file.is_file():
            abort(404)
        return send_file(io.BytesIO(check_inside(file, folder.path).read_bytes()), "image/jpeg")

    @app.get("/part/<int:part>")
    def play(part: int) -> Response:
        video = folder.now().video(_query().get("video", ""))
        if part * PART_SECONDS >= video.times[-1]:
            abort(404)
        with _decoding:
            return send_file(io.BytesIO(parts.of_source(video, part)), "video/webm")


def _add_exports(app: Flask, folder: LiveFolder) -> None:
    def send_mp4(card: Card) -> Response:
        with _decoding, tempfile.TemporaryDirectory() as scratch:
            file = Path(write_incident(folder.now().detections, card, Path(scratch))["file"])
            response = send_file(file.open("rb"), "video/mp4")
        response.headers["X-File-Name"] = quote(file.name)
        return response

    @app.post("/export")
    def export() -> Response:
        return send_mp4(folder.now().card(_body(_OneIncident).incident))

    @app.post("/export-stretch")
    def export_stretch() -> Response:
        body = _body(_Stretch)
        return send_mp4(_card_for_stretch(folder.now().video(body.video), body.start, body.end))


def _add_marking(app: Flask, folder: LiveFolder, site: SiteControl) -> None:
    editor = MarkEditor(folder)

    @app.post("/verdict")
    def judge() -> dict[str, Any]:
        body = _body(_Verdict)
        return _answer(editor.judge(folder.now().card(body.incident), body.verdict, body.end))

    @app.post("/mark")
    def mark() -> dict[str, Any]:
        body = _body(_TypedMark)
        start = _seconds(body.start)
        if start is None:
            raise VadkitError("The mark has no start. Click the curve, or type a time such as 1:23.5.")
        return _answer(editor.mark(folder.now().video(body.video), start, _seconds(body.end), body.verdict))

    @app.post("/clock-time")
    def clock_time() -> dict[str, Any]:
        body = _body(_ClockTime)
        start, end = _time_on(body.day, body.start), _time_on(body.day, body.end or body.start)
        length = (end - start) % timedelta(days=1)  # it may cross midnight
        if length > _LONGEST_BY_CLOCK:
            raise VadkitError("The end must come within an hour after the start. Correct it, or leave it empty.")
        video, seconds = site.find_footage(body.camera, start, start + length)
        last = min(seconds + length.total_seconds(), video.times[-1])
        outcome = editor.mark(video, seconds, last, body.verdict) if body.verdict else Outcome("")
        return _answer(outcome, video=quote(video.id, errors="surrogateescape"), seconds=seconds)

    @app.post("/change")
    def change() -> dict[str, Any]:
        """Remove a mark, or undo a change."""
        body = _body(MarkChange)
        said = [f"Put back the mark at {spell_mark(mark)}." for mark in body.add[:1]]
        said = said or [f"Removed the mark at {spell_mark(mark)}." for mark in body.remove[:1]]
        return _answer(editor.change("".join(said), body.add, body.remove))


def _add_corrections(app: Flask, folder: LiveFolder, site: SiteControl, retrainer: Retrainer) -> None:
    @app.post("/train")
    def train() -> dict[str, Any]:
        run = _body(_Run).run
        for candidate in candidates_of(folder.now(), camera_tiles(folder.path)):
            if candidate.run == run:
                retrainer.start(candidate, folder.marks_file)
                return _answer(Outcome(""))
        raise VadkitError("None of that run's videos has a mark. Reload the page.")

    @app.post("/use-run")
    def use_run() -> dict[str, Any]:
        body, training = _body(_Run), retrainer.latest
        if not training or str(training.out) != body.run or not training.is_over or training.failure:
            raise VadkitError("That is not the run that was last trained here. Reload the page.")
        site.use_run(body.camera, body.run)
        return _answer(Outcome(f"Asked the watch to use {training.out.name} for {body.camera}."))

    @app.post("/leave-run")
    def leave_run() -> dict[str, Any]:
        body = _body(_Run)
        site.leave_run(body.camera, body.run)
        return _answer(Outcome(f"Asked the watch to go back to the earlier run for {body.camera}."))

    @app.post("/ignore")
    def ignore() -> dict[str, Any]:
        body = _body(_Region)
        site.ignore(body.camera, body.region)
        return _answer(Outcome(f"Asked the watch to ignore that region of {body.camera}."))

    @app.post("/stop-ignoring")
    def stop_ignoring() -> dict[str, Any]:
        body = _body(_Region)
        site.stop_ignoring(body.camera, body.region)
        return _answer(Outcome(f"Asked the watch to watch that region of {body.camera} again."))


def create_app(folder: LiveFolder, retrainer: Retrainer) -> Flask:
    app, site = Flask(__name__, static_folder=None), SiteControl(folder)
    app.config["MAX_CONTENT_LENGTH"] = 1_000_000
    app.after_request(_add_headers)
    for kind in VadkitError, OSError, msgspec.ValidationError:
        app.register_error_handler(kind, _refusal)
    _add_page(app, folder, retrainer)
    _add_footage(app, folder)
    _add_exports(app, folder)
    _add_marking(app, folder, site)
    _add_corrections(app, folder, site, retrainer)
    return app
