from types import SimpleNamespace

import pytest

from vadkit.extract import feeding


@pytest.mark.parametrize(("full_every", "seconds_left"), [(1000, 80.0), (5, 0.0)])
def test_a_decoder_counts_as_slow_only_while_the_queue_has_room(full_every, seconds_left, monkeypatch):
    pace = feeding._Pace()
    for clip in range(1, 21):
        monkeypatch.setattr(feeding, "time", SimpleNamespace(monotonic=lambda now=float(clip): now))
        found = pace.seconds_left(SimpleNamespace(end_frame=16 * clip), 1600, was_full=clip % full_every == 1)
    assert found == seconds_left
