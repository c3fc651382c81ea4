import threading
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from vadkit.extract.engines.base import Engine
from vadkit.inference.shared_networks import Batcher
from vadkit.video.live import packets as live_packets
from vadkit.video.live.packets import Inbox, Timed


@pytest.mark.parametrize(("apart", "expected"), [(0.1, [0, *range(20, 25)]), (5, list(range(25)))])
def test_late_packets_give_way_to_the_newest_key_frame_but_a_long_burst_does_not(apart, expected, monkeypatch):
    """They all arrive at once, and the first takes four seconds."""
    monkeypatch.setattr(live_packets, "time", clock := SimpleNamespace(monotonic=lambda: 0))
    packets = (SimpleNamespace(size=1, is_keyframe=number % 10 == 0) for number in range(25))
    (inbox := Inbox((Timed(each, number * apart, 0) for number, each in enumerate(packets)), 1)).close()
    first = next(taken := iter(inbox))
    clock.monotonic = lambda: 4
    found = [first, *taken]
    assert [round(each.seconds / apart) for each in found] == expected
    assert sum(each.dropped for each in found) == pytest.approx((25 - len(expected)) * apart)


def test_what_cameras_ask_while_the_network_is_busy_is_one_batch():
    sizes, is_busy, may_go_on = [], threading.Event(), threading.Event()

    class Doubling(Engine):
        def submit(self, clips):
            sizes.append(len(clips))
            is_busy.set()
            may_go_on.wait()
            return lambda: (2 * np.array(clips), {})

    with closing(Batcher(Doubling(name="", device="", precision="", batch_clips=1))) as batcher:
        answers = [batcher.ask([1])]
        is_busy.wait()
        answers += [batcher.ask([2, 3]), batcher.ask([4])]
        may_go_on.set()
        assert [answer.result()[0].tolist() for answer in answers] == [[2], [4, 6], [8]]
    assert sizes == [1, 3]
