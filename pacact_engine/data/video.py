"""Frames to and from MP4 files."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array

KEYFRAME_INTERVAL = 8


def encode(
    path: Path, frames: Iterable[Array], shape: tuple[int, ...], fps: float, lossless: bool = True
) -> None:
    """H.264. Datasets lose nothing: at 48 px a pixel is over 2 mm, and the policy must see the same ones later."""
    with av.open(path, "w") as container:
        options = {"qp": "0", "preset": "ultrafast", "g": str(KEYFRAME_INTERVAL), "threads": "1"}
        codec, pixels = ("libx264rgb", "rgb24") if lossless else ("libx264", "yuv420p")
        stream = container.add_stream(
            codec,
            rate=Fraction(fps).limit_denominator(1001),
            options=options if lossless else {"preset": "superfast"},
        )
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width, stream.pix_fmt = shape[0], shape[1], pixels
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())


def decode(path: Path, first_frame: int, count: int, fps: float) -> Iterator[Array]:
    """`count` frames from `first_frame` on, each (height, width, 3) uint8."""
    wanted, end = first_frame, first_frame + count
    try:
        # Named, so that a file which is really a playlist cannot make FFmpeg open others.
        with av.open(path, format="matroska" if path.suffix in (".mkv", ".webm") else "mp4") as container:
            if not container.streams.video:
                raise PacactError(f"{path} holds no video")
            stream = container.streams.video[0]
            stream.codec_context.thread_count = 1
            assert stream.time_base is not None
            if stream.average_rate and stream.average_rate > 1.05 * fps:
                raise PacactError(f"{path} has {float(stream.average_rate):.4g} frames a second, not {fps:g}")
            container.seek(round(first_frame / fps / stream.time_base), stream=stream)
            converter = av.video.reformatter.VideoReformatter()
            for frame in container.decode(stream):
                if round(frame.time * fps) == wanted:
                    yield converter.reformat(frame, format="rgb24", threads=1).to_ndarray()
                    wanted += 1
                    if wanted == end:
                        return
    except av.FFmpegError as error:
        raise PacactError(f"{path} cannot be decoded: {error.strerror}") from None
    raise PacactError(f"{path} has no frame {wanted}; it may be cut off")
