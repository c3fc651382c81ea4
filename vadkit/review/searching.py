"""Searching the folder in words. The page shows the moments found as it shows incidents."""

import threading
from typing import NamedTuple

from msgspec.structs import replace

from vadkit.data.detections.folder import Detections
from vadkit.data.detections.footage import Footage
from vadkit.errors import VadkitError
from vadkit.report.cards import cards_of
from vadkit.review.live_folder import LiveFolder, Snapshot

_SEARCHES_KEPT = 8


class Search(NamedTuple):
    text: str
    videos: dict[str, Footage]  # with the search's scores, and its moments as incidents that are numbered by rank
    matches: int  # the other moments only come nearest
    unsearched: list[str]  # why, for each video that could not be searched
    refusal: str = ""

    def laid_over(self, snapshot: Snapshot) -> Snapshot:
        """Give the folder with the moments in place of its incidents. What it has forgotten since is left out."""
        videos = {
            name: self.videos.get(name) or replace(video, incidents=[])
            for name, video in snapshot.detections.videos.items()
        }
        detections = Detections(snapshot.detections.folder, videos=videos)
        return Snapshot(detections, cards_of(detections), snapshot.marked)


def _search(detections: Detections, text: str) -> Search:
    # Imported here, so that a review without a search starts quickly.
    from vadkit.inference.finding import search_detections
    from vadkit.words.query import MATCH

    try:
        result = search_detections(detections, text)
    except VadkitError as error:
        return Search(text, {}, 0, [], str(error))
    videos = {video.id: replace(video, incidents=[]) for video in result.videos}
    ranked = result.ranked()
    for number, (video, moment) in enumerate(ranked, 1):
        videos[video.id].incidents.append(replace(moment, number=number))
    return Search(text, videos, sum(moment.score >= MATCH for _, moment in ranked), list(result.failed.values()))


class Searcher:
    """Keeps the latest results, so that their numbers hold while one goes through them."""

    def __init__(self, folder: LiveFolder) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._kept: dict[str, Search] = {}

    def search(self, text: str) -> Search:
        with self._lock:  # a new phrase loads a large network
            search = _search(self._folder.now().detections, text)
            others = [(each.text, each) for each in self._kept.values() if each.text != text]
            self._kept = dict([*others, (text, search)][-_SEARCHES_KEPT:])
        return search

    def recall(self, text: str) -> Search:
        return self._kept.get(text) or self.search(text)
