"""Frames to and from MP4 files."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array

KEYFRAME_INTERVAL = 8
_CONTAINERS = {".mkv": "matroska", ".webm": "matroska", ".avi": "avi"}


def encode(
    path: Path, frames: Iterable[Array], shape: tuple[int, ...], fps: float, lossless: bool = True
) -> None:
    """Write RGB frames as H.264.

    Datasets lose nothing: at 48 px a pixel is over 2 mm, and the policy must see the same ones later.
    """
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


@contextmanager
def _opened(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        # Named, so that a file which is really a playlist cannot make FFmpeg open others.
        with av.open(path, format=_CONTAINERS.get(path.suffix.lower(), "mp4")) as container:
            if not container.streams.video:
                raise PacactError(f"{path} holds no video")
            yield container, container.streams.video[0]
    except av.FFmpegError as error:
        raise PacactError(f"{path} cannot be decoded: {error.strerror}. It may be cut off") from None


def _time_s(packet: "av.Packet[av.VideoStream]") -> float:
    assert packet.pts is not None and packet.time_base is not None
    return float(packet.pts * packet.time_base)


def _packets_from(
    container: InputContainer, stream: av.VideoStream, frame: int, fps: float
) -> Iterator["av.Packet[av.VideoStream]"]:
    """Return the packets from a keyframe that is shown no later than `frame`.

    Seeking goes by decoding order. In an open GOP, as x265 writes by default, the frames just before a
    keyframe are stored after it and need the keyframe before that, so the seek may have to go further back.
    """
    assert stream.time_base is not None
    back = 0
    while True:
        container.seek(round(max(frame - back, 0) / fps / stream.time_base), stream=stream)
        packets = container.demux(stream)
        keyframe = next(packets)
        if back >= frame or keyframe.pts is None or round(_time_s(keyframe) * fps) <= frame:
            return chain([keyframe], packets)
        back = 2 * back + KEYFRAME_INTERVAL


def decode(path: Path, first_frame: int, count: int, fps: float, pixels: str = "rgb24") -> Iterator[Array]:
    """Yield `count` frames from `first_frame` on, by default each (height, width, 3) uint8."""
    wanted, end = first_frame, first_frame + count
    with _opened(path) as (container, stream):
        stream.codec_context.thread_count = 1
        converter = av.video.reformatter.VideoReformatter()
        for packet in _packets_from(container, stream, first_frame, fps):
            for frame in stream.decode(packet):
                if round(frame.time * fps) == wanted:
                    yield converter.reformat(frame, format=pixels, threads=1).to_ndarray()
                    wanted += 1
                    if wanted == end:
                        return
    raise PacactError(f"{path} has no frame {wanted}; it may be cut off")


def cut(path: Path, first_frame: int, count: int, fps: float, target: Path) -> None:
    """Copy `count` frames into an MP4 file without encoding them again.

    The frames that they are decoded from come along with times before zero, which players skip.
    """
    with _opened(path) as (container, stream), av.open(target, "w", format="mp4") as output:
        assert stream.time_base is not None
        copy = output.add_stream_from_template(stream, opaque=True)
        shift = round(first_frame / fps / stream.time_base)
        missing = set(range(first_frame, first_frame + count))
        for packet in _packets_from(container, stream, first_frame, fps):
            if not missing or packet.pts is None:
                break
            missing.discard(round(_time_s(packet) * fps))
            packet.pts -= shift
            packet.dts = None if packet.dts is None else packet.dts - shift
            packet.stream = copy
            output.mux(packet)
    if missing:
        raise PacactError(f"{path} has no frame {min(missing)}; it may be cut off")


class Contents(NamedTuple):
    """What a video file holds."""

    times_s: Array
    """When each frame is shown, in order."""
    pixels: str
    """FFmpeg's name for the pixel format."""


def contents(path: Path) -> Contents:
    """Survey a video without decoding it."""
    with _opened(path) as (container, stream):
        times_s = [_time_s(packet) for packet in container.demux(stream) if packet.pts is not None]
        return Contents(np.sort(times_s), stream.codec_context.pix_fmt or "")
