"""Real footage, with events, nuisances and faults added to it."""

import pytest

from scripts.alterations import EVENTS, FAULTS, HARMLESS, NUISANCES, across_the_path, smoke
from scripts.altered_sites import CAMERAS
from scripts.measure_places import measure_altered, measure_ped2

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("camera", CAMERAS)
def test_events_and_faults_are_named_and_nuisances_are_no_incidents(shared, tmp_path, camera):
    outcomes = list(measure_altered(shared, tmp_path, camera))
    sought = {*EVENTS, *FAULTS} - {across_the_path}
    assert outcomes

    def least(outcome):
        return 0.7 if (camera, outcome.alter) == ("oblique", smoke) else 0.8  # a miss that the benchmarks state

    assert not [each for each in outcomes if each.alter in sought and each.named < least(each) * each.clips]
    assert not [each for each in outcomes if each.alter in HARMLESS and each.flagged > each.clips / 2]
    # The clip that sets the threshold is altered too, and any change moves its score a little.
    assert not [each for each in outcomes if each.alter in NUISANCES and each.highest > 1.15]


def test_ped2_from_normal_footage_alone(shared):
    auc, on_mask = measure_ped2(shared / "ucsd-ped2")["all signals"]
    assert auc >= 0.96 and on_mask >= 0.85
