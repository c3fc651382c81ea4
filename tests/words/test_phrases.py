"""Phrases get the vectors that transformers gives them, once."""

import msgspec
import numpy as np
import pytest
import torch

import vadkit
from tests.words.tiny import WORDS, recipe_of, write_network
from vadkit._runtime.machine import cache_folder
from vadkit.words import PhraseEncoder, clean_phrase


@pytest.mark.parametrize(
    ("family", "tokens"),
    [("siglip", "a cctv image of red fire <eos>" + " <pad>" * 25), ("clip", "<bos> a cctv image of red fire <eos>")],
)
@torch.no_grad()
def test_a_phrase_is_read_in_lower_case_and_padded_as_in_training(tmp_path, family, tokens):
    model = write_network(tmp_path, family)
    expected = model.get_text_features(torch.tensor([list(map(WORDS.index, tokens.split()))])).pooler_output

    found = PhraseEncoder(recipe_of(tmp_path)).encode(["Red FIRE", "a person of a blue road"])

    np.testing.assert_allclose(found[:1], torch.nn.functional.normalize(expected), atol=1e-5)


def test_the_text_half_is_loaded_only_for_new_phrases_or_a_damaged_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VADKIT_CACHE", str(tmp_path / "cache"))
    write_network(tmp_path)
    recipe = recipe_of(tmp_path)
    first = PhraseEncoder(recipe).encode(["fire", "a person"])
    next(cache_folder("words").iterdir()).write_bytes(b"")
    np.testing.assert_allclose(PhraseEncoder(recipe).encode(["fire", "a person"]), first, atol=1e-6)

    (tmp_path / "model.safetensors").unlink()

    np.testing.assert_allclose(PhraseEncoder(recipe).encode(["A person", "fire"]), first[::-1], atol=1e-6)
    with pytest.raises(vadkit.VadkitError, match=r"has no model\.safetensors"):
        PhraseEncoder(recipe).encode(["a road"])


def test_words_come_from_the_checkpoint_that_made_the_features(tmp_path):
    write_network(tmp_path / "published")
    write_network(tmp_path / "tuned", seed=1)
    tuned = str(tmp_path / "tuned/model.safetensors")
    recipe = recipe_of(tmp_path / "published", tuned)

    with pytest.raises(vadkit.VadkitError, match="not the checkpoint that these features were extracted with"):
        PhraseEncoder(recipe).encode(["fire"])
    expected = PhraseEncoder(recipe_of(tmp_path / "tuned")).encode(["fire"])
    np.testing.assert_allclose(PhraseEncoder(recipe, tuned).encode(["fire"]), expected)


@pytest.mark.parametrize(("backbone", "steps_version"), [("i3d", 0), ("scene", 1)])
def test_features_without_a_text_half_are_refused(tmp_path, backbone, steps_version):
    write_network(tmp_path)
    recipe = msgspec.structs.replace(recipe_of(tmp_path), backbone=backbone, steps_version=steps_version)
    with pytest.raises(vadkit.VadkitError, match=f"--backbone {backbone}, cannot be compared with words"):
        PhraseEncoder(recipe)


@pytest.mark.parametrize("typed", ["un café", " un\u00a0 cafe\u0301.\n", "\ufeff“un café”"])
def test_a_phrase_as_people_type_it_is_the_clean_one(typed):
    assert clean_phrase(typed) == "un café"


@pytest.mark.parametrize(
    ("typed", "cause"), [(" ", "no words"), ("?!", "no words"), ("a" * 301, "longer than"), ("caf\udce9", "not valid")]
)
def test_what_is_no_phrase_is_refused(typed, cause):
    with pytest.raises(vadkit.VadkitError, match=cause):
        clean_phrase(typed)


def test_a_phrase_past_the_networks_length_is_refused_and_not_cut(tmp_path):
    write_network(tmp_path)
    with pytest.raises(vadkit.VadkitError, match="has 45 tokens, and the network reads 32"):
        PhraseEncoder(recipe_of(tmp_path)).encode(["red " * 40])
