"""`--model words`: the zero-shot baseline, which scores footage by its likeness to phrases and learns nothing."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

import numpy as np

from vadkit._io.tensor_files import open_tensor_file, write_tensor_file
from vadkit.data.cameras import Camera, Size
from vadkit.data.detections.incident import Box
from vadkit.data.features.arrays import read_blocks
from vadkit.data.features.base import Features
from vadkit.data.features.steps import Steps
from vadkit.data.features.timeline import Row
from vadkit.data.runs.folders import MODEL_FILE
from vadkit.errors import VadkitError, some
from vadkit.mil.video_model import Block, FitContext, Judgement, ModelOptions, Scorer, VideoModel, VideoPart
from vadkit.words.phrases import PhraseEncoder
from vadkit.words.query import Matches, Query, StepMatcher, match_clips

log = logging.getLogger(__name__)

WORDS_VERSION = 1
DEFAULT_EVENTS = (
    "a person falling",
    "a person lying on the ground",
    "people fighting",
    "fire and flames",
    "thick smoke",
)


class _WordsModelFile(TypedDict):
    phrases: list[str]
    reads: Row


def searched_rows(store: Features) -> Row:
    return Row.STEP if store.has_looks else Row.CLIP


def _box(edges: list[float], size: Size) -> Box | None:
    if np.isnan(edges[0]) or not all(size):
        return None
    left, top, right, bottom = (round(edge * side) for edge, side in zip(edges, size * 2, strict=True))
    return Box(left, top, max(1, right - left), max(1, bottom - top))


class WordsScorer(Scorer):
    """Takes steps with looks, or the clips of an image-text network. Each row's reason is its best phrase."""

    def __init__(self, query: Query) -> None:
        self._query, self._matcher = query, StepMatcher(query)

    def push(self, block: Block) -> list[Judgement]:
        if isinstance(block.values, Steps):
            return self._judge(self._matcher.push(block.values), block.size)
        judgements = []
        for clips in read_blocks(block.clips, "the clips"):
            judgements += self._judge(match_clips(self._query, clips), block.size)
        return judgements

    def _judge(self, matches: Matches, size: Size) -> list[Judgement]:
        scores, phrases, edges = matches.scores.mean(axis=1).tolist(), matches.phrases.tolist(), matches.edges.tolist()
        return [
            Judgement(scores[row], box=_box(edges[row], size), reason=self._query.phrases[phrases[row]], by_crop=crops)
            for row, crops in enumerate(matches.scores)
        ]


class WordsModel(VideoModel):
    """It keeps its phrases' vectors, so a run needs no text half."""

    takes_events = True

    def __init__(self, options: ModelOptions) -> None:
        if options.settings or options.smooth != 1:
            raise VadkitError("words has no settings. Leave out --set and --smooth, and give phrases with --event.")
        self.options = options

    def rows_for(self, store: Features) -> Row:
        PhraseEncoder.of(store)  # refuses features that words cannot be compared with
        if not self.options.events:
            log.info("With no --event, words looks for: %s.", some(DEFAULT_EVENTS))
        return searched_rows(store)

    def fit(self, parts: Sequence[VideoPart], context: FitContext) -> None:
        store = parts[0].store
        self.options = replace(self.options, events=self.options.events or DEFAULT_EVENTS)
        self.reads = searched_rows(store)
        self._query = Query.of(PhraseEncoder.of(store), self.options.events)

    def scorer(self, camera: Camera, *, is_live: bool) -> Scorer:
        return WordsScorer(self._query)

    def parameter_count(self) -> int:
        return 0

    def save(self, folder: Path) -> None:
        query = self._query
        description = {"format_version": WORDS_VERSION, "kind": "words", "phrases": query.phrases, "reads": self.reads}
        arrays = {"vectors": query.vectors, "ordinary": query.ordinary, "motion_weights": query.motion_weights}
        write_tensor_file(folder / MODEL_FILE, description, arrays)

    def load(self, folder: Path) -> None:
        with open_tensor_file(folder / MODEL_FILE, _WordsModelFile, kind="model", newest=WORDS_VERSION) as (
            saved,
            arrays,
        ):
            self._query = Query(tuple(saved["phrases"]), **arrays)
            self.reads = Row(saved["reads"])
