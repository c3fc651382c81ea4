"""A stretch of video files as one MP4 to hand over, which holds no picture that it does not show."""

import io
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer, OutputContainer

from vadkit.video.excerpts.output import VISUALLY_LOSSLESS, Encoder, PacketCopier
from vadkit.video.excerpts.previews import VideoFile, frames_of
from vadkit.video.readers.seeking import PacketIndex, open_video

# Those that players expect in an MP4, though it can hold more.
_VIDEO_CODECS, _AUDIO_CODECS = {"h264", "hevc", "mpeg4", "av1", "vp9"}, {"aac", "mp3", "opus"}


class WrittenMp4(NamedTuple):
    start: float  # the time of its first frame
    is_copied: bool


class _Section(NamedTuple):
    file: VideoFile
    frames: range
    packets: PacketIndex | None

    @property
    def start(self) -> float:
        return self.file.seconds_at([self.frames.start])[0]

    @property
    def end(self) -> float:
        return self.file.seconds_at([self.frames.stop])[0]


class _NotCopyableError(Exception):
    pass


def write_mp4(files: Sequence[VideoFile], start: float, end: float, path: Path, *, slack: float) -> WrittenMp4:
    """Copy the packets if a key frame lies at most `slack` seconds before `start`, and begin there.

    Otherwise, or where an MP4 cannot hold them, encode just the frames that were asked for.
    """
    sections = [
        _Section(files[place], frames, PacketIndex.of(files[place].path, files[place].frames))
        for place, frames in frames_of(files, start, end).items()
    ]
    with suppress(_NotCopyableError, av.FFmpegError):
        whole = [_from_key_frame(sections[0], slack), *(_from_key_frame(each, 0) for each in sections[1:])]
        _copy(whole, path)
        return WrittenMp4(whole[0].start, is_copied=True)
    _encode(sections, path)
    return WrittenMp4(sections[0].start, is_copied=False)


def _from_key_frame(section: _Section, slack: float) -> _Section:
    index = section.packets
    if index is None:
        raise _NotCopyableError
    key_frames = np.flatnonzero(index.places == index.keys[index.key_before(section.frames.start)])
    if not len(key_frames):  # the source itself hides it
        raise _NotCopyableError
    longer = section._replace(frames=range(int(key_frames[0]), section.frames.stop))
    if section.start - longer.start > slack + 1e-6:
        raise _NotCopyableError
    return longer


def _create(path: Path) -> OutputContainer:
    return av.open(str(path.absolute()), "w", format="mp4", options={"movflags": "+faststart"})


def _copy(sections: Sequence[_Section], path: Path) -> None:
    codings, times = set(), []
    for section in sections:
        with open_video(section.file.path) as (_, video):
            decoder, stamps = video.codec_context, _stamps(section)
            codings.add((decoder.codec.canonical_name, decoder.extradata, decoder.width, decoder.height))
            times.append((stamps[stamps >= stamps[0]] - stamps[0]) * float(video.time_base) + section.start)
    if len(codings) > 1 or decoder.codec.canonical_name not in _VIDEO_CODECS:
        raise _NotCopyableError
    with _create(path) as output, closing(_packets(sections)) as packets:
        with open_video(sections[0].file.path) as (_, video):
            copier = PacketCopier(output, video)
        sound = _SoundCopier(output, sections)
        copier.copy(packets, np.concatenate(times))
        sound.copy()


def _stamps(section: _Section) -> np.ndarray:
    """Give the timestamps of the packets that its frames need, in the file's order, from the key frame on."""
    assert section.packets
    places = section.packets.places[section.frames.start : section.frames.stop]
    return section.packets.stamps[places[0] : places.max() + 1]


def _packets(sections: Sequence[_Section]) -> Generator[av.Packet, None, None]:
    for section in sections:
        assert section.packets
        stamps, key, count = _stamps(section), int(section.packets.key_before(section.frames.start)), 0
        with open_video(section.file.path) as (container, video):
            packets = (each for each in section.packets.packets_from(key, container, video) if each.size)
            for packet in islice(packets, len(stamps)):
                count += 1
                if packet.pts >= stamps[0]:  # what is shown before a key frame is made from earlier ones
                    yield packet
        if count < len(stamps):  # the seek went too far
            raise _NotCopyableError


def _encode(sections: Sequence[_Section], path: Path) -> None:
    with _create(path) as output:
        encoder, sound = Encoder(output, VISUALLY_LOSSLESS, sections[0].file.fps), _SoundCopier(output, sections)
        for file, frames, _ in sections:
            with file.pictures(frames) as pictures:
                for seconds, picture in zip(file.seconds_at(frames), pictures, strict=True):
                    encoder.add(picture, seconds - sections[0].start)
        encoder.finish()
        sound.copy()


def _sound_of(container: InputContainer) -> av.AudioStream | None:
    known = (each for each in container.streams.audio if each.codec_context)
    return next((each for each in known if each.codec_context.codec.canonical_name in _AUDIO_CODECS), None)


def _fits_an_mp4(sound: av.AudioStream) -> bool:
    """Not at every sample rate, and some files announce a sound track that they never describe."""
    try:
        with av.open(io.BytesIO(), "w", format="mp4") as trial:
            trial.add_stream_from_template(sound, opaque=True)
            trial.start_encoding()
    except av.FFmpegError:
        return False
    return True


class _SoundCopier:
    """Adds the sound of those sections whose timestamps can be trusted, and that are coded like the first."""

    def __init__(self, output: OutputContainer, sections: Sequence[_Section]) -> None:
        self._output, self._zero = output, sections[0].start
        self._sections: list[_Section] = []
        first_coding = None
        for section in (each for each in sections if each.packets):
            with open_video(section.file.path) as (container, _):
                sound = _sound_of(container)
                if sound is None or not _fits_an_mp4(sound):
                    continue
                decoder = sound.codec_context
                coding = decoder.codec.canonical_name, decoder.extradata, decoder.sample_rate
                if first_coding is None:
                    first_coding, self._stream = coding, output.add_stream_from_template(sound, opaque=True)
                if coding == first_coding:
                    self._sections.append(section)

    def copy(self) -> None:
        latest = -1.0
        for section in self._sections:
            index, first = section.packets, section.frames.start
            assert index
            with open_video(section.file.path) as (container, video):
                sound, origin = _sound_of(container), int(index.stamps[index.places[first]]) * video.time_base
                # From a key frame earlier, since a file may store its sound ahead of its pictures.
                for packet in index.packets_from(max(0, int(index.key_before(first)) - 1), container, video, sound):
                    if packet.stream != sound or packet.pts is None:
                        continue
                    seconds = float(packet.pts * packet.time_base - origin) + section.start
                    if seconds >= section.end:
                        break
                    if seconds >= section.start and seconds - self._zero > latest + 1e-3:
                        latest = seconds - self._zero
                        packet.pts = packet.dts = round(latest / packet.time_base)
                        packet.stream = self._stream
                        self._output.mux(packet)
