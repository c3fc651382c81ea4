"""Features equal those of separately written recipes."""

import numpy as np
import pytest
import timm
import torch
from torchvision.transforms import functional as transforms

import vadkit
from scripts import reference_recipe
from tests.helpers import decode, extract, relative_error, slow, write_video
from vadkit._runtime.weights import hash_weights
from vadkit.extract.engines import start_engines
from vadkit.extract.frozen import FrozenBackbone
from vadkit.extract.preprocess import Preprocessor
from vadkit.extract.settings import Settings

MILLIONS_OF_PARAMETERS = {"i3d": 28.04, "x3d": 3.79, "sf50": 34.57, "sf": 62.83, "mvit": 36.61}
RESNET = "timm:resnet18.a1_in1k"


@pytest.fixture(scope="module")
def clip(shared):
    return np.stack(decode(shared / "ur-fall/videos/fall-01-cam0.mp4")[0][96:112])


def features(settings, clip):
    (engine,) = start_engines(FrozenBackbone(settings), settings)
    with engine.running():
        return engine.submit([[clip]])()[0][0]


@pytest.mark.parametrize(
    ("name", "engines"),
    [
        ("x3d", "torch,openvino"),
        ("sf50", "openvino"),
        slow("sf50", "torch"),
        *[slow(name, "torch,openvino") for name in ("i3d", "mvit", "sf")],
    ],
)
def test_kinetics_backbones_equal_the_reference(name, engines, clip, tmp_path):
    crops = reference_recipe.ten_crops(clip)
    model = reference_recipe.write_fitted_weights(name, crops[[0, 7]], tmp_path / "weights.pyth")
    centre, corner = reference_recipe.features(name, model, crops[[4, 1]])
    assert (centre - corner).norm() / centre.norm() > 0.03

    options = {"backbone": name, "weights": str(tmp_path / "weights.pyth"), "crops": 1, "device": "cpu"}
    for engine in engines.split(","):
        assert relative_error(features(Settings(**options, engine=engine), clip)[0], centre) < 1e-4


@pytest.mark.parametrize(("name", "millions"), MILLIONS_OF_PARAMETERS.items())
def test_kinetics_backbones_have_the_published_size(name, millions):
    published = FrozenBackbone(Settings(backbone=name, weights="random")).published_model()
    assert round(sum(each.numel() for each in published.parameters()) / 1e6, 2) == millions


@pytest.mark.parametrize("name", ["x3d", *map(slow, ("i3d", "sf50", "sf", "mvit"))])
def test_random_kinetics_weights_are_the_publishers_draws(name):
    torch.manual_seed(0)
    expected = hash_weights(reference_recipe.MODELS[name]().state_dict())
    assert FrozenBackbone(Settings(backbone=name, weights="random")).recipe.weights == expected


@pytest.mark.parametrize(("name", "size"), [("wsadbench", (340, 256)), ("landscape", (256, 340))])
def test_the_ten_crops_are_torchvisions_in_order(clip, name, size):
    recipe = FrozenBackbone(Settings(backbone="x3d", weights="random", recipe=name)).recipe
    frames = Preprocessor(recipe, "cpu")([torch.from_numpy(clip[:5]), torch.from_numpy(clip[5:])])
    expected = reference_recipe.ten_crops(clip, size)
    for pixels in (frames, frames.numpy()):
        found = np.stack([window.cut(pixels) for window in recipe.crop_windows()])
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("decoder", ["pyav", slow("decord")])
def test_a_whole_video_with_a_short_last_clip_equals_the_reference(clip, tmp_path, decoder):
    pytest.importorskip("decord")
    video = write_video(tmp_path / "a.mp4", [*clip, *clip[::-3]])
    clips = [reference_recipe.ten_crops(each) for each in reference_recipe.read_clips(video)]
    model = reference_recipe.write_fitted_weights("x3d", clips[0][[0, 7]], tmp_path / "weights.pyth")
    options = {"weights": tmp_path / "weights.pyth", "crops": 10, "engine": "auto", "decoder": decoder}
    extract(video, tmp_path / "store", backbone="x3d", **options)
    found = vadkit.open_features(tmp_path / "store")["a"]
    assert found.shape == (2, 10, 2048)
    for row, crops, crop in zip(found, clips, (2, 8), strict=True):
        assert relative_error(row[crop], reference_recipe.features("x3d", model, crops[[crop]])[0]) < 1e-4


def whole_frames(clip, indices, mean, std):
    frames = torch.from_numpy(clip[list(indices)]).permute(0, 3, 1, 2) / 255
    return transforms.normalize(transforms.resize(frames, [224, 224], antialias=True), mean, std)


@pytest.mark.parametrize("engine", ["torch", "openvino"])
@torch.no_grad()
def test_timm_with_published_weights_sees_the_whole_frame(clip, engine):
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    expected = model(whole_frames(clip, (4, 12), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))).mean(dim=0)
    assert (
        relative_error(features(Settings(backbone=RESNET, crops=1, engine=engine), clip[[4, 12]])[0], expected) < 1e-4
    )


@pytest.mark.parametrize("name", ["test_efficientnet", "test_vit", "test_convnext", "test_nfnet"])
@torch.no_grad()
def test_other_timm_families_are_unchanged_by_tuning(clip, name):
    backbone = FrozenBackbone(Settings(backbone=f"timm:{name}", weights="random", crops=1))
    frames = Preprocessor(backbone.recipe, "cpu")([torch.from_numpy(clip[:2])]).transpose(0, 1)
    model = backbone.published_model()
    expected = model.forward_head(model.forward_features(frames), pre_logits=True).mean(dim=0)
    for engine in ("torch", "openvino"):
        settings = Settings(backbone=f"timm:{name}", weights="random", crops=1, engine=engine, device="cpu")
        assert relative_error(features(settings, clip[:2])[0], expected) < 1e-4


@pytest.mark.parametrize(
    ("name", "weights", "engine"),
    [
        ("clip", "random", "torch"),
        slow("xclip", "random", "torch"),
        slow("xclip", None, "openvino"),
        slow("clip", "random", "openvino"),
    ],
)
@torch.no_grad()
def test_clip_embeddings_equal_those_of_transformers(clip, name, weights, engine):
    transformers = pytest.importorskip("transformers")
    settings = Settings(backbone=name, weights=weights, crops=1, engine=engine, device="cpu")
    backbone = FrozenBackbone(settings)
    recipe = backbone.recipe
    model = (
        backbone.published_model()
        if weights
        else transformers.XCLIPModel.from_pretrained("microsoft/xclip-base-patch32")
    )
    frames = whole_frames(clip, recipe.frames_used, recipe.mean, recipe.std)
    expected = model.get_video_features(frames[None]) if name == "xclip" else model.get_image_features(frames)
    assert relative_error(features(settings, clip[list(recipe.frames_used)]), expected.pooler_output) < 1e-4
    assert name == "clip" or round(sum(each.numel() for each in model.parameters()) / 1e6, 1) == 196.6


def cosines(first, second):
    return (first / np.linalg.norm(first, axis=1)[:, None]) @ (second / np.linalg.norm(second, axis=1)[:, None]).T


@pytest.mark.parametrize("engine", ["torch", "openvino"])
def test_fast_crops_are_near_the_exact_crops_of_the_same_place(clip, engine):
    exact, fast = (
        features(Settings(backbone=RESNET, fast=fast, engine=engine), clip[[4, 12]]) for fast in (False, True)
    )
    assert 0.85 < cosines(fast, exact).diagonal().min() < 0.9999
    # Without what all crops share, a crop on the wrong side of the frame would be negative.
    assert (
        cosines(fast - fast.mean(axis=0), exact - exact.mean(axis=0)).diagonal()[[0, 1, 2, 3, 5, 6, 7, 8]].min() > 0.3
    )


@pytest.mark.parametrize("name", ["x3d", "i3d", "sf50"])
@torch.no_grad()
def test_a_shared_trunk_gives_five_crops_of_the_exact_size(name):
    backbone = FrozenBackbone(Settings(backbone=name, weights="random", fast=True, crops=5))
    found = backbone.network().to("meta")(torch.zeros(1, *backbone.recipe.view_shape, device="meta"))
    assert len(backbone.recipe.views()) == 1 and found.shape == (1, 5 * backbone.recipe.dim)


def test_a_timm_transformer_says_that_it_has_no_fast_path():
    with pytest.raises(vadkit.VadkitError, match="no fast path"):
        FrozenBackbone(Settings(backbone="timm:test_vit", weights="random", fast=True))
