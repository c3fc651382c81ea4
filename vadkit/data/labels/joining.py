"""Joining rows of labels to videos by id, and merging the rows of one video."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from difflib import SequenceMatcher, get_close_matches
from itertools import islice
from typing import Any

from vadkit.data.features.base import Features
from vadkit.data.features.ids import IdIndex, bare_name, without_extension
from vadkit.data.labels.csv_file import VideoLabel
from vadkit.data.labels.values import escape_bytes
from vadkit.errors import VadkitError, some

log = logging.getLogger(__name__)

# Published lists count a video's frames one or two apart.
_PUBLISHED_SLACK = 2
_SUGGESTED = 3
_LISTS = ("intervals", "timed_intervals", "classes")


def join_rows(
    store: Features, rows: Iterable[VideoLabel], source: str, *, published: bool, may_lack: Callable[[VideoLabel], bool]
) -> dict[str, VideoLabel]:
    """Give one label a video. `published` rows are a data set's own, whose folders differ between copies."""
    labels: dict[str, VideoLabel] = {}
    missing: dict[str, None] = {}
    repeated, conflicts, seen = [], [], set()
    joined, find_respelled = defaultdict(list), _respelled_finder(store)
    for row in rows:
        matches = store.index.find_anywhere(row.video) if published else store.index.find(row.video)
        matches = matches or find_respelled(row.video)
        if len(matches) > 1:
            remedy = "Keep one copy of it" if published else "Write its folder too"
            raise VadkitError(f"{row.origin}: {row.video!r} could be {some(matches)}. {remedy}.")
        if not matches:
            missing |= {} if may_lack(row) else {row.video: None}
            continue
        row = replace(row, video=matches[0])
        # Two of a data set's files may say the same; one file should not say it twice.
        statement = replace(row, origin=row.origin.rpartition(", line")[0] if published else "")
        if statement in seen:
            repeated.append(row.video)
        seen.add(statement)
        joined[row.video].append(row)
        try:
            labels[row.video] = _merge(labels.get(row.video, row), row, published=published)
        except ValueError as error:
            conflicts.append(f"{row.origin}: {row.video!r} has {error} at {labels[row.video].origin}")
    if conflicts:
        raise VadkitError(
            f"{'; '.join(conflicts[:20])}. Correct one{f' of each, {len(conflicts)} in all' if conflicts[1:] else ''}."
        )
    if missing:
        raise VadkitError(
            f"{source}: {len(missing)} labelled videos have no {store.holds} in {store.path}: {some(missing, 50)}. "
            f"{suggest(missing, [video for video in store if video not in labels] or list(store))}"
            f"{'Extract or download' if store.holds == 'features' else 'Score'} them, or remove their rows."
        )
    if repeated:
        log.warning("%s: listed twice, and counted once: %s.", source, some(repeated, 20))
    return {
        video: replace(label, **{field: _gathered(joined[video], field) for field in _LISTS})
        for video, label in labels.items()
    }


def suggest(names: Iterable[str], videos: Collection[str]) -> str:
    """Give a sentence with the nearest id to each of the first names, or nothing if none is near."""
    by_name, found = defaultdict(list), []
    for video in videos:
        by_name[bare_name(video).casefold()].append(video)
    for name in islice(names, _SUGGESTED):
        near = get_close_matches(bare_name(without_extension(name)).casefold(), by_name, n=1)
        ratios = {video: SequenceMatcher(None, name, video).ratio() for each in near for video in by_name[each]}
        found += [f"{max(ratios, key=ratios.__getitem__)!r} for {name!r}"] if ratios else []
    return f"Did you mean {some(found)}? " if found else ""


def _respelled_finder(store: Features) -> Callable[[str], list[str]]:
    """A CSV cannot hold a file name that is not UTF-8. vadkit writes it as caf%E9, and people type café."""
    spellings: dict[str, str] = {}
    for video in store:
        if (escaped := escape_bytes(video)) != video:
            spellings |= {escaped: video, "".join(map(_as_latin_1, video)): video}
    index = IdIndex(spellings)
    return lambda name: sorted({spellings[each] for each in index.find(name)}) if spellings else []


def _as_latin_1(letter: str) -> str:
    return chr(ord(letter) - 0xDC00) if "\udc80" <= letter <= "\udcff" else letter


def _gathered(rows: list[VideoLabel], field: str) -> Any:
    return tuple(dict.fromkeys(each for row in rows for each in getattr(row, field)))


def _merge(first: VideoLabel, row: VideoLabel, *, published: bool) -> VideoLabel:
    """Check one more row against those before it. Their lists are gathered at the end, which keeps this linear."""
    if published and first.frames and row.frames and abs(first.frames - row.frames) <= _PUBLISHED_SLACK:
        first, row = (replace(each, frames=min(first.frames, row.frames)) for each in (first, row))
    agreed = {}
    for field in ("label", "split", "frames", "group"):
        old, new = getattr(first, field), getattr(row, field)
        if None not in (old, new) and old != new:
            raise ValueError(f"{field} {new} here, and {old}")
        agreed[field] = new if old is None else old
    # A data set's line gives all of a video's intervals, where a row of a CSV gives one.
    if published and first.intervals and row.intervals and set(first.intervals) != set(row.intervals):
        raise ValueError(f"the intervals {some(row.intervals, 3)} here, and {some(first.intervals, 3)}")
    return replace(first, **agreed, intervals=first.intervals or row.intervals)
