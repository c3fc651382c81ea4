"""The published network, on real footage."""

import subprocess
import sys

import av
import numpy as np
import pytest
import torch

import vadkit
from vadkit.extract.frozen import FrozenBackbone
from vadkit.extract.preprocess import Preprocessor
from vadkit.extract.settings import Settings
from vadkit.words import PhraseEncoder, likeness


def first_frame(path):
    with av.open(path) as video:
        return torch.from_numpy(next(video.decode(video=0)).to_ndarray(format="rgb24")[None])


@torch.no_grad()
def test_a_fire_and_a_road_are_told_apart_in_two_languages(shared):
    backbone = FrozenBackbone(Settings(backbone="siglip2@160", crops=1))
    frames = [first_frame(shared / name) for name in ("fire/fire_05.avi", "cameras/videos/highway/1.mp4")]
    pictures = backbone.network()(torch.stack([Preprocessor(backbone.recipe, "cpu")([each]) for each in frames]))

    phrases = PhraseEncoder(backbone.recipe).encode(["A FOREST FIRE", "A ROAD", "ein Waldbrand", "eine Straße"])

    cosines = likeness(pictures.numpy(), phrases)
    fire_over_road = cosines[:, ::2] - cosines[:, 1::2]
    assert (fire_over_road[0] > 0.03).all() and (fire_over_road[1] < -0.03).all()


@pytest.mark.slow
def test_find_gives_the_time_and_place_of_a_person_who_is_down(shared, tmp_path):
    videos = [shared / "cameras/videos/coffee-room/2.avi", shared / "cameras/videos/rain/1.mp4"]
    result = vadkit.find("a person lying on the floor", videos, out=tmp_path / "found", progress=False)
    best = result["incidents"][0]
    assert result["matches"] == 1 and best["video"] == "2" and best["start_frame"] >= 160 and best["width"] < 200
    assert np.load(tmp_path / "found/scores/2.npy")[:150].max() < 0.5


def test_scene_rounds_its_network_with_little_harm_and_then_starts_without_torch(shared, tmp_path):
    video, looks = shared / "fire/fire_05.avi", []
    for name, options in {"exact": {"engine": "torch"}, "rounded": {}}.items():
        vadkit.extract.extract_features(video, backbone="scene", device="cpu", out=tmp_path / name, **options)
        looks.append(vadkit.open_features(tmp_path / name).steps("fire_05").looks["vector"].astype(np.float32))
    assert vadkit.open_features(tmp_path / "rounded").meta("fire_05")["precision"] == "int8"
    assert 0.99 < (looks[0] * looks[1]).sum(axis=1).min() < 0.9999

    again = "vadkit.extract.extract_features(sys.argv[1], backbone='scene', device='cpu', out=sys.argv[2])"
    program = f"import sys, vadkit; {again}; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program, video, tmp_path / "again"], check=True)
