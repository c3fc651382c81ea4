"""Shrinking, stillness and shared memory: what happens to a frame between the codec and the engine."""

import av
import numpy as np
import pytest
import torch
from av.codec.hwaccel import hwdevices_available
from torch.nn.functional import interpolate

from tests.helpers import decode, numbered_frame, walking_frames, write_video
from vadkit import VadkitError
from vadkit.video import shared
from vadkit.video.readers.nvdec import PlanarConverter
from vadkit.video.readers.pixels import Converter
from vadkit.video.sampling import Sampler, Sampling
from vadkit.video.shrinking import ExactShrinker, shrink_quickly

HAS_GPU = torch.cuda.is_available()


def resized_by_torch(rgb, size):
    frames = torch.tensor(rgb).permute(2, 0, 1)[None].float()
    return interpolate(frames, size, mode="bilinear", antialias=True)[0].permute(1, 2, 0).numpy()


@pytest.mark.parametrize(
    ("shapes", "size"), [([(1080, 1920)], (340, 256)), ([(271, 483), (483, 271), (20, 900)], (34, 27))]
)
def test_the_exact_shrink_is_torchs_also_where_only_some_rows_or_the_size_change(shapes, size):
    random, shrink = np.random.default_rng(0), ExactShrinker(size)
    for shape in shapes:
        first = random.integers(0, 256, (*shape, 3), np.uint8)
        second = first.copy()
        second[shape[0] // 2, 5] ^= 255
        frames = first, second, second.copy()
        for frame, shrunk in zip(frames, list(map(shrink, frames)), strict=True):
            np.testing.assert_allclose(shrunk, resized_by_torch(frame, size), atol=2e-3)


def test_the_quick_shrink_averages_fine_detail_away_as_the_exact_one_does():
    rgb = numbered_frame(5, 120, 68).repeat(16, 0).repeat(16, 1) // 2
    rgb[::2] += 100
    assert np.abs(shrink_quickly(rgb, (340, 256)) - resized_by_torch(rgb, (340, 256))).mean() < 5


def still_clips(size, noise, paint=lambda frame, number: None):
    """Tell for each of six clips of two frames whether it is skipped."""
    random, sampler = np.random.default_rng(0), Sampler(Sampling((256, 340), is_quick=True, skips_still=True))
    room = numbered_frame(0, *size) // 8 + 60
    grain = random.normal(0, noise, (size[1] + 12, size[0], 1)).round().astype(np.int8)
    frames = [(room + grain[number : number + size[1]]).astype(np.uint8) for number in range(12)]
    for number, frame in enumerate(frames):
        paint(frame, number)
    return [not sampler.pack([sampler.shrink(frame) for frame in frames[at : at + 2]]) for at in range(0, 12, 2)]


@pytest.mark.parametrize(("size", "side"), [((320, 240), 3), ((1280, 720), 8)])
def test_noise_is_still_but_a_small_mover_is_not(size, side):
    def mover(frame, number):
        frame[100 : 100 + side, 50 + side * number : 50 + side * (number + 1)] += 40

    assert still_clips(size, 2) == [False, *[True] * 5]
    assert not any(still_clips(size, 2, mover))


def test_a_codecs_key_frames_are_no_movement(tmp_path):
    random, room = np.random.default_rng(0), walking_frames(1)[0]
    grainy = [(room + random.normal(0, 3, (120, 160, 1))).clip(0, 255).astype(np.uint8) for _ in range(30)]
    frames, sampler = decode(write_video(tmp_path / "a.mp4", grainy, g="10"))[0], Sampler(Sampling(skips_still=True))
    assert [bool(sampler.pack([frame])) for frame in frames] == [True, *[False] * 29]


def test_a_change_too_slow_to_show_between_clips_adds_up():
    def fade(frame, number):
        frame[100:120, 100:120] += 2 * number

    assert still_clips((320, 240), 0, fade) == [False, True, True, False, True, True]


def test_a_block_of_shared_memory_is_used_again_only_when_nothing_refers_to_it():
    arena = shared.Arena()
    packer = shared.Packer(arena.address)
    parcels = [packer.pack([np.arange(3), np.full((300, 300), value, np.float32)]) for value in range(2)]
    kept = arena.unpack(parcels[0])[1][100:]
    assert arena.unpack(parcels[1])[0].tolist() == [0, 1, 2]
    assert packer.pack(np.full((300, 300), 7, np.float32)).block == parcels[1].block
    assert kept.shape == (200, 300) and not kept.any()


def test_what_finds_no_shared_memory_goes_as_it_is(monkeypatch):
    monkeypatch.setattr(shared, "_ARENA_BYTES", 1 << 20)
    arena, message = shared.Arena(), np.zeros(600_000, np.uint8)
    packer = shared.Packer(arena.address)
    assert isinstance(packer.pack(message), shared.Parcel) and packer.pack(message) is message
    monkeypatch.setattr("ctypes.CDLL", lambda *_, **__: None)  # a C library without memfd_create
    assert shared.Packer(shared.Arena().address).pack(message) is message


def test_large_clips_cross_through_memory_that_is_not_in_dev_shm(tmp_path):
    frames, _ = decode(write_video(tmp_path / "a.mp4", 16))
    with open("/proc/self/maps") as maps:
        spans = [[int(end, 16) for end in line.split()[0].split("-")] for line in maps if "/memfd:vadkit" in line]
    assert any(start <= frames[0].ctypes.data < end for start, end in spans)


@pytest.mark.parametrize(
    ("planar", "interleaved"), [("yuv420p", "nv12"), ("yuvj420p", "nv12"), ("yuv420p10le", "p010le")]
)
def test_the_layout_of_a_gpus_frames_gives_the_processors_pixels(tmp_path, planar, interleaved):
    with av.open(write_video(tmp_path / "a.mp4", 1, pixels=planar)) as container:
        frame = next(container.decode(video=0))
    downloaded = frame.reformat(format=interleaved)
    np.testing.assert_array_equal(PlanarConverter(downloaded).to_rgb(downloaded), Converter(frame).to_rgb(frame))


@pytest.mark.skipif(HAS_GPU, reason="needs a machine without a GPU")
def test_decoding_on_a_gpu_that_is_not_there_blames_the_gpu_and_not_the_file(tmp_path):
    with pytest.raises(VadkitError, match=r"cuda:0 cannot be opened for decoding.*--decoder pyav"):
        decode(write_video(tmp_path / "a.mp4", 1), decoder="cuda")
    (tmp_path / "a.mp4").write_text("no video")
    with pytest.raises(VadkitError, match="cannot be opened as a video"):
        decode(tmp_path / "a.mp4", decoder="cuda")


@pytest.mark.skipif(not HAS_GPU or "cuda" not in hwdevices_available(), reason="needs CUDA")
@pytest.mark.parametrize(
    ("size", "options", "decoder"),
    [((640, 360), {}, "cuda"), ((640, 360), {"pixels": "yuv444p"}, "pyav"), ((32, 16), {}, "pyav")],
    ids=["taken", "refused for its chroma", "refused for its size"],
)
def test_cuda_decodes_the_processors_pixels_and_a_refusal_is_no_damage(tmp_path, size, options, decoder):
    path = write_video(tmp_path / "a.mp4", [numbered_frame(number, *size) for number in range(40)], **options)
    (found, description), (expected, described) = decode(path, decoder="cuda"), decode(path)
    np.testing.assert_array_equal(found, expected)
    assert description == described | {"decoder": decoder}


def test_a_codec_that_the_gpu_does_not_decode_is_recorded_as_the_processors(tmp_path):
    _, description = decode(write_video(tmp_path / "a.avi", 2, codec="mpeg4"), decoder="cuda")
    assert (description["decoder"], description["warnings"]) == ("pyav", [])
