"""Phrases to vectors, through a cache, so that the text half is loaded only when the words change."""

import hashlib
import io
import logging
import os
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from vadkit._io.drafts import publish
from vadkit._runtime.machine import cache_folder
from vadkit.data.features.base import Features
from vadkit.data.features.recipe import Recipe
from vadkit.errors import VadkitError
from vadkit.words.networks import network_of

if TYPE_CHECKING:
    from vadkit.words.text_half import TextHalf

log = logging.getLogger(__name__)

TEMPLATE = "a cctv image of {}"
MAX_CHARACTERS = 300
_CACHE_VERSION = 1  # raise it when a text's vector changes


def clean_phrase(phrase: str) -> str:
    """Give one spelling to the ways of typing a phrase, and refuse what is none."""
    if len(phrase) > MAX_CHARACTERS:
        raise VadkitError(f"{phrase[:60]!r}...: is longer than {MAX_CHARACTERS} characters. Shorten it.")
    if any(unicodedata.category(character) == "Cs" for character in phrase):
        raise VadkitError(f"{phrase!a}: is not valid text. Set the terminal's encoding to UTF-8.")
    visible = unicodedata.normalize("NFC", phrase).replace("\ufeff", "").replace("\u200b", "")
    cleaned = " ".join(visible.split()).strip("\"'“”\u2018\u2019. ")
    if not any(character.isalnum() for character in cleaned):
        raise VadkitError(f'{phrase!r}: holds no words. Describe what is to be seen, such as "a person on a bicycle".')
    return cleaned


def clean_phrases(phrases: str | Iterable[str]) -> tuple[str, ...]:
    """Take one phrase or several, and give each once."""
    given = [phrases] if isinstance(phrases, str) else list(phrases)
    if not all(isinstance(phrase, str) for phrase in given):
        raise VadkitError(f'{given!r}: is no list of phrases. Give text, such as "a person on a bicycle".')
    return tuple(dict.fromkeys(map(clean_phrase, given)))


class PhraseEncoder:
    """Turns phrases into vectors in the space of a store's features, in any language that their network knows.

    Args:
        recipe: The recipe of the features.
        weights: The checkpoint that they were extracted with, if it was not the publisher's.

    Raises:
        VadkitError: If no image-text network made the features.
    """

    def __init__(self, recipe: Recipe | None, weights: str | Path | None = None) -> None:
        network = network_of(recipe)
        if recipe is None or network is None:
            made_by = f"--backbone {recipe.backbone}" if recipe else "an unknown network"
            if recipe and recipe.steps_version == 1:
                made_by = f"an earlier release's {made_by}"
            raise VadkitError(
                f"the features, of {made_by}, cannot be compared with words. Extract the videos with --backbone "
                "scene, siglip2 or hf:REPO, into a new store."
            )
        self.network = network
        self._recipe = recipe
        self._checkpoint = Path(weights) if weights and not recipe.random_weights else None

    @classmethod
    def of(cls, store: Features, weights: str | Path | None = None) -> Self:
        """Take the store's recipe and, unless `weights` is given, the checkpoint that the store remembers."""
        if len(store.recipes) > 1:
            raise VadkitError(f"{store.path}: fused features cannot be compared with words. Give one store.")
        remembered = next(filter(os.path.isfile, store.weights_files), None)
        try:
            return cls(store.recipes[0], weights or remembered)
        except VadkitError as error:
            raise VadkitError(f"{store.path}: {error}") from None

    def encode(self, phrases: Sequence[str], template: str = TEMPLATE) -> np.ndarray:
        """Give a float32 unit vector for each phrase, (phrases, dim), after putting it in the template's `{}`."""
        texts = [template.format(clean_phrase(phrase)).lower() for phrase in phrases]
        vectors = {text: self._read_cached(text) for text in texts}
        if new := [text for text, vector in vectors.items() if vector is None]:
            # The text half takes a gigabyte, so it is not kept.
            for text, vector in zip(new, self.load_text_half().encode(new), strict=True):
                vectors[text] = vector
                self._write_cached(text, vector)
        return np.array([vectors[text] for text in texts], np.float32)

    def load_text_half(self) -> "TextHalf":
        from vadkit.words.text_half import TextHalf, check_image_half

        checkpoint = self._checkpoint or self.network.checkpoint()
        if not self._recipe.random_weights:
            check_image_half(checkpoint, self._recipe.weights)
        return TextHalf(self.network, self.network.config(), checkpoint)

    def _cache_path(self, text: str) -> Path:
        key = repr((_CACHE_VERSION, self.network.source, self._recipe.weights, text))
        return cache_folder("words") / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npy"

    def _read_cached(self, text: str) -> np.ndarray | None:
        with suppress(OSError, ValueError, EOFError):
            vector = np.load(self._cache_path(text))
            if np.isclose(np.linalg.norm(vector), 1, atol=1e-4):  # or the file is damaged
                return vector
        return None

    def _write_cached(self, text: str, vector: np.ndarray) -> None:
        content = io.BytesIO()
        np.save(content, vector)
        try:
            publish(self._cache_path(text), content.getvalue())
        except (OSError, VadkitError) as error:
            log.warning("A phrase's vector is not cached: %s", error)
