"""What extraction records of each video."""

from typing import TypedDict

from vadkit._io.documents import Count, Positive, Rate

# Raised whenever some videos get other frames or times than before. `extract.old_videos` says which those may be.
READER_VERSION = 1


class Origin(TypedDict, total=False):
    path: str
    bytes: Count
    fingerprint: str
    stamp: str


class Meta(TypedDict, total=False):
    """Someone else's arrays have none of these."""

    source: Origin
    decoder: str
    reader_version: Count
    frames: Positive
    fps: Rate | None
    seconds: float | None  # at its end; the first frame is at 0 unless the sound starts earlier
    has_timestamps: bool
    width: Positive
    height: Positive
    pixel_aspect: Rate  # a pixel's width over its height, where they differ
    held_frames: list[tuple[Count, Count]]
    warnings: list[str]
    clip_start_seconds: list[float] | None
    uneven_frame_seconds: list[tuple[Count, float]]  # frames within the clips whose rate varies, and their times
    step_start_frames: list[Count]
    step_start_seconds: list[float]
    clips_reused: Count  # still clips, whose row is that of the clip before them
    looks_reused: Count  # steps in which the network saw no picture
    created: str  # by the container: ISO 8601, with its zone
    sha256: str
    cells_sha256: str
    tracks_sha256: str
    looks_sha256: str
    imported: str  # a stamp of the files that it was copied from
    pooled: bool  # this video's rows are segments, though the others' are clips
    clips_pooled: Positive  # how many clips its segments were made from
