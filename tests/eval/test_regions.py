"""RBDC and TBDC, by a worked example and against a plain count."""

import numpy as np
import pytest
from scipy import ndimage

from vadkit import VadkitError
from vadkit.eval import region_metrics
from vadkit.eval.regions import MappedVideo, _count, true_regions


def worked_example():
    """The manual's: a cart in all four frames, and a skater in the last."""
    masks, maps = np.zeros((4, 10, 10), bool), np.zeros((4, 10, 10))
    masks[:, :2, :2] = masks[3, 6:8, 6:8] = True
    maps[:2, :2, :2] = 0.9  # the cart, in two frames
    maps[:2, 8:, :2] = 0.7  # nothing, in two frames
    maps[3, 6:8, 6:8] = 0.5  # the skater
    return masks, maps


def test_the_manuals_worked_example():
    masks, maps = worked_example()
    assert region_metrics({"a": masks}, {"a": maps}) == pytest.approx({"rbdc": 0.5, "tbdc": 0.75})
    assert region_metrics({"a": masks.repeat(3, 0).repeat(4, 1).repeat(6, 2)}, {"a": maps}) == pytest.approx(
        {"rbdc": 0.5, "tbdc": 0.75}
    )
    assert region_metrics({"a": masks}, {"a": masks}) == {"rbdc": 1, "tbdc": 1}
    assert region_metrics({"a": masks}, {"a": np.ones((1, 2, 2))}) == {"rbdc": 0, "tbdc": 0}


def test_a_normal_video_adds_frames_and_false_regions():
    masks, maps = worked_example()
    found = region_metrics({"a": masks, "b": masks & False}, {"a": maps, "b": maps * 0})
    assert found == pytest.approx({"rbdc": 0.25 * 0.4 + 0.75 * 0.6, "tbdc": 0.25 * 0.5 + 0.75})
    assert region_metrics({"b": masks & False}, {"b": maps}) == {"rbdc": None, "tbdc": None}


@pytest.mark.parametrize(("frames", "height", "expected"), [(10, 10, 1), (11, 10, 0), (10, 11, 0)])
def test_a_track_needs_a_tenth_of_its_regions_and_a_region_a_tenth_of_overlap(frames, height, expected):
    masks, maps = np.zeros((frames, 40, 40), bool), np.zeros((frames, 40, 40))
    masks[:, :height, 0] = maps[0, 0, 0] = 1
    assert region_metrics({"a": masks}, {"a": maps})["tbdc"] == expected


def test_a_track_follows_a_moving_mask_and_ends_at_a_gap():
    masks = np.zeros((6, 4, 12), bool)
    for frame in (0, 1, 2, 4, 5):
        masks[frame, 0, frame : frame + 2] = True
    assert true_regions(masks).tracks.tolist() == [0, 0, 0, 1, 1]


def pixel_boxes(picture):
    numbered, _ = ndimage.label(picture, np.ones((3, 3)))
    return [set(np.arange(144).reshape(12, 12)[box].flat) for box in ndimage.find_objects(numbered)]


@pytest.mark.parametrize("seed", range(3))
def test_the_counts_are_those_of_a_loop_over_the_frames(seed):
    random = np.random.default_rng(seed)
    masks, maps, borders = random.random((9, 12, 12)) > 0.85, random.random((3, 6, 6)), np.array([0, 2, 6, 9])
    false = found = 0
    for mask, cells in zip(masks, maps.repeat(np.diff(borders), 0), strict=True):
        flagged, true = pixel_boxes(np.kron(cells >= 0.8, np.ones((2, 2)))), pixel_boxes(mask)
        hits = np.array([[10 * len(a & b) >= len(a | b) for b in true] for a in flagged])
        false, found = false + (~hits.any(axis=1)).sum(), found + hits.any(axis=0).sum()
    assert _count(MappedVideo(true_regions(masks), maps, borders), 0.8)[:2] == (false, found)


@pytest.mark.parametrize("maps", [np.ones((5, 2, 2)), np.ones((4, 2)), np.full((4, 2, 2), np.nan)])
def test_maps_that_cannot_be_the_videos_are_refused(maps):
    with pytest.raises(VadkitError, match=r"^a: .*maps"):
        region_metrics({"a": worked_example()[0]}, {"a": maps})
