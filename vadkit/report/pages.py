"""Filling the HTML templates, and the geometry of their charts."""

import shlex
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np

from vadkit._io.drafts import publish
from vadkit.alarms.thresholds import rounded_rate
from vadkit.data.clock_time import spell_time

REPORT_FILE = "report.html"
_STRIP_COLUMNS = 400


class Scale(NamedTuple):
    low: float
    high: float

    @classmethod
    def around(cls, values: np.ndarray) -> "Scale":
        """Fit the values, so that their rises show however small they are."""
        low, high = float(np.min(values)), float(np.max(values))
        return cls(low, high) if high > low else cls(min(low, 0), max(high, 1))

    def share(self, values: Any) -> Any:
        return (np.asarray(values) - self.low) / (self.high - self.low)


def strip_path(scores: np.ndarray, borders: np.ndarray, scale: Scale) -> str:
    """Give an SVG path of steps in a box of 1000 by 100. A long video shows each column's highest score."""
    firsts = np.unique(np.linspace(0, len(scores), _STRIP_COLUMNS, endpoint=False).astype(int))
    heights = 97 - 94 * scale.share(np.maximum.reduceat(scores, firsts))
    rights = 1000 * np.append(borders[firsts[1:]], borders[-1]) / borders[-1]
    return f"M0,{heights[0]:.0f}" + "".join(f"V{y:.0f}H{x:.0f}" for x, y in zip(rights, heights, strict=True))


def line_points(x: Any, y: Any, x_scale: Scale, y_scale: Scale) -> str:
    """Give an SVG polyline's points in a box of 100 by 100."""
    points = (f"{100 * a:.1f},{100 - 100 * b:.1f}" for a, b in zip(x_scale.share(x), y_scale.share(y), strict=True))
    return " ".join(dict.fromkeys(points))


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    head = f"{hours}:{minutes:02}" if hours else str(minutes)
    return f"{head}:{tenths / 10:04.1f}"


def events_in_words(events: Mapping[str, Any]) -> str:
    """Count the false alarms, since a rate from a little test footage would contradict the threshold's own."""
    delay, early = events["median_delay_seconds"], events.get("already_flagged")
    return (
        f"{events['found']} of {events['events']} events found"
        + ("" if delay is None else f", with a median delay of {delay:.1f} s")
        + (f" ({early} only by an incident that began long before)" if early else "")
        + f"; false alarms: {events['false_alarms']}"
        + (f" in {clock(events['seconds'])} of footage" if "seconds" in events else "")
        + f"; {events['flagged_share']:.0%} of the footage flagged"
    )


def _figure(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("vadkit.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(clock=clock, figure=_figure, shell=shlex.quote, short=lambda value: f"{value:.3g}")
    environment.filters.update(counted=counted, rate=rounded_rate, events=events_in_words, time_of_day=spell_time)
    return environment


def render_page(template: str, **values: Any) -> bytes:
    return _environment().get_template(template).render(values).encode(errors="replace")


def write_page(template: str, folder: Path, **values: Any) -> Path:
    publish(folder / REPORT_FILE, render_page(template, **values))
    return folder / REPORT_FILE
