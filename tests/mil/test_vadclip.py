"""Where VadCLIP's classes get their codes."""

import numpy as np
import pytest
import torch

import vadkit
from tests.helpers import planted_bags, write_store
from tests.words.tiny import recipe_of, write_network
from vadkit.mil.methods.vadclip import prompted_tokens
from vadkit.words import PhraseEncoder


@pytest.mark.parametrize("family", ["siglip", "clip"])
def test_prompts_made_of_real_tokens_give_the_text_halfs_own_code(tmp_path, family):
    model = write_network(tmp_path, family)
    text_half = PhraseEncoder(recipe_of(tmp_path)).load_text_half()
    (article,) = text_half.tokenize("a")[1]
    prompt = model.text_model.embeddings.token_embedding.weight[article].repeat(text_half.context, 1)

    codes = text_half.embed(prompted_tokens(text_half, ["RoadAccidents", "red " * 40]), prompt).detach()

    expected = text_half.encode([f"{'a ' * 10}road accidents{' a' * 10}"])
    np.testing.assert_allclose(torch.nn.functional.normalize(codes)[:1], expected, atol=1e-5)


def test_a_store_of_an_image_text_network_trains_with_its_own_text_half(tmp_path, caplog):
    write_network(tmp_path / "network")
    recipe = recipe_of(tmp_path / "network")
    bags, labels, _ = planted_bags(4, crops=1, dim=recipe.dim)
    names = [f"{'abnormal' if label else 'normal'}/{place}" for place, label in enumerate(labels)]
    store = write_store(tmp_path / "store", dict(zip(names, bags, strict=True)), recipe=recipe.to_json())

    options = {"model": "vadclip", "segments": 4, "settings": {"epochs": 1}, "calibration": "none"}
    run = vadkit.train(store.path, **options, out=tmp_path / "run", progress=False)

    network = vadkit.mil.load(run.path).network
    text_half = PhraseEncoder(recipe).load_text_half()
    codes = text_half.embed(prompted_tokens(text_half, ["normal", "abnormal"]), network.prompt)
    torch.testing.assert_close(network.class_codes, network.embed(codes))
    assert "VadCLIP" not in caplog.text


def test_features_without_a_text_half_get_learned_codes_and_a_plain_word(caplog):
    bags, labels, _ = planted_bags(4, crops=1)
    model = vadkit.mil.create("vadclip", epochs=1, segments=4).fit(bags, labels)
    assert "reads no words" in caplog.text and "ordinary classifier" in caplog.text
    assert torch.equal(model.network.class_codes, model.network.prompt)


def test_a_missing_text_encoder_is_refused(tmp_path):
    bags, labels, _ = planted_bags(4, crops=1)
    with pytest.raises(vadkit.VadkitError, match=r"holds no text encoder.*xclip"):
        vadkit.mil.create("vadclip", text_encoder=str(tmp_path)).fit(bags, labels)


@pytest.mark.slow
def test_another_networks_text_encoder_is_said_to_give_arbitrary_codes(caplog):
    bags, labels, _ = planted_bags(4, crops=1)
    model = vadkit.mil.create("vadclip", text_encoder="xclip", epochs=1, segments=4).fit(bags, labels)
    assert "only arbitrary codes" in caplog.text
    assert model.network.prompt.shape == (77, 512) and model.network.class_codes.any()
