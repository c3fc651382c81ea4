"""An image-text network's image half gives what transformers gives."""

import json

import numpy as np
import pytest
import torch
from torchvision.transforms import functional as transforms

import vadkit
from tests.helpers import relative_error
from tests.words.tiny import MEAN, STD, write_network
from vadkit.extract.backbones import find_backbone
from vadkit.extract.engines import start_engines
from vadkit.extract.frozen import FrozenBackbone
from vadkit.extract.matching import match_recipe
from vadkit.extract.settings import Settings

FRAME = np.random.default_rng(0).integers(0, 256, (1, 48, 64, 3), np.uint8)


@pytest.mark.parametrize(
    ("family", "side", "engine"),
    [("siglip", 32, "torch"), ("siglip", 24, "openvino"), ("clip", 32, "torch"), ("clip", 16, "torch")],
)
@torch.no_grad()
def test_embeddings_equal_those_of_the_whole_network(tmp_path, family, side, engine):
    model = write_network(tmp_path, family)
    pixels = transforms.resize(torch.from_numpy(FRAME).permute(0, 3, 1, 2) / 255, [side, side], antialias=True)
    expected = model.get_image_features(transforms.normalize(pixels, MEAN, STD), interpolate_pos_encoding=True)

    settings = Settings(backbone=f"hf:{tmp_path}@{side}", crops=1, engine=engine, device="cpu")
    backbone = FrozenBackbone(settings)
    (started,) = start_engines(backbone, settings)
    with started.running():
        found = started.submit([[FRAME]])()[0][0]

    assert relative_error(found, expected.pooler_output) < 1e-4
    assert backbone.recipe.dim == found.shape[-1]
    assert backbone.recipe.backbone == (f"hf:{tmp_path}" if side == 32 else f"hf:{tmp_path}@{side}")
    assert match_recipe(backbone.recipe, [])[1].recipe == backbone.recipe


def test_only_the_image_half_is_loaded(tmp_path):
    model = write_network(tmp_path)
    loaded = FrozenBackbone(Settings(backbone=f"hf:{tmp_path}")).published_model()
    assert loaded.num_parameters() == model.vision_model.num_parameters()


def test_what_is_no_image_text_network_is_refused(tmp_path):
    write_network(tmp_path)
    write_network(tmp_path / "other", "clip")
    with pytest.raises(vadkit.VadkitError, match="multiple of 8"):
        find_backbone(f"hf:{tmp_path}@30")
    with pytest.raises(vadkit.VadkitError, match="does not fit"):
        FrozenBackbone(Settings(backbone=f"hf:{tmp_path}", weights=str(tmp_path / "other/model.safetensors"))).network()
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(vadkit.VadkitError, match=r"of the type 'bert'.*siglip or clip"):
        find_backbone(f"hf:{tmp_path}")
