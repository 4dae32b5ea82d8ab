"""The video of a trial. It is kept as it came, and never decoded."""

from pathlib import Path

from pacact_engine.core.errors import PacactError

MEDIA_TYPES = {
    ".mp4": "video/mp4",
    ".m4v": "video/mp4",
    ".mov": "video/quicktime",
    ".webm": "video/webm",
    ".mkv": "video/x-matroska",
    ".avi": "video/x-msvideo",
}


def check_video(path: Path) -> None:
    """Raise an error unless the file holds a video in one of the usual containers."""
    from pacact_engine.data import video  # Loads FFmpeg, which the web process seldom needs.

    if path.suffix.lower() not in MEDIA_TYPES:
        raise PacactError(f"{path} is no video that is read. Those are: {', '.join(MEDIA_TYPES)}")
    video.contents(path)
