import io

import av
import numpy as np
from PIL import Image

from tests.helpers import frame_number, write_video
from vadkit.video.excerpts.packet_buffer import PacketBuffer
from vadkit.video.live.messages import Packet
from vadkit.video.live.worker import _header


def test_a_cameras_excerpt_shows_all_that_it_holds(tmp_path):
    path = write_video(tmp_path / "a.mp4", 100, **{"x264-params": "open-gop=1:keyint=20:scenecut=0"})
    with av.open(str(path)) as source:
        coded = [each for each in source.demux(video=0) if each.size]
        packets = [Packet(float(each.pts * each.time_base), each.is_keyframe, bytes(each)) for each in coded]
        buffer = PacketBuffer(_header(source.streams.video[0]), packets).since(1).until(3)
    ending, content = buffer.excerpt()
    with av.open(io.BytesIO(content)) as made:
        frames, seconds = list(made.decode(video=0)), made.duration / av.time_base
        assert ending == ".mp4" and len(frames) == made.streams.video[0].frames and frames[-1].time < seconds
    assert [frame_number(frame.to_ndarray(format="rgb24")) for frame in frames][:55] == [*range(20, 75)]
    assert frame_number(np.asarray(Image.open(io.BytesIO(buffer.still(2, None, (96, 64)))))) == 50
