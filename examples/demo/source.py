"""Finds out what the user named: a picture, a video or a camera."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import gi

gi.require_versions({"Gst": "1.0", "GstPbutils": "1.0"})
from gi.repository import GLib, Gst, GstPbutils  # noqa: E402

PATIENCE_S = 15


@dataclass
class Source:
    kind: Literal["picture", "video", "camera"]
    name: str  # which is plain enough for a file's name in a launch line, and holds no password
    uri: str
    aspect: float  # width over height, once it is upright
    frames_a_second: float  # 0 if unknown
    is_grey_jpeg: bool


def locate(argument: str) -> tuple[str, str]:
    """The name and the URI."""
    path = Path(argument)
    if path.is_char_device():
        return path.name, f"v4l2://{path.resolve()}"
    if path.is_file():
        return re.sub(r"[^\w.-]", "_", path.name), path.resolve().as_uri()
    if "://" not in argument:
        sys.exit(
            f"demo: {argument} is {'a folder' if path.is_dir() else 'not there'}. Name a picture, video or camera."
        )
    return "stream", argument


def inspect(argument: str) -> Source:
    name, uri = locate(argument)
    try:
        info = GstPbutils.Discoverer.new(PATIENCE_S * Gst.SECOND).discover_uri(uri)
    except GLib.Error as fault:
        sys.exit(f"demo: {name} cannot be read: {fault.message}")
    if not info.get_video_streams() or not info.get_video_streams()[0].get_height():
        sys.exit(f"demo: no picture came from {name}")
    video = info.get_video_streams()[0]
    aspect = video.get_width() * video.get_par_num() / (video.get_height() * video.get_par_denom())
    tags = video.get_tags()
    if tags and (tags.get_string("image-orientation")[1] or "").endswith(("90", "270")):
        aspect = 1 / aspect
    rate = video.get_framerate_num() / max(video.get_framerate_denom(), 1)
    if video.is_image():
        is_grey_jpeg = video.get_caps().is_subset(Gst.Caps.from_string("image/jpeg, colorspace=GRAY"))
        return Source("picture", name, uri, aspect, rate, is_grey_jpeg)
    return Source("camera" if info.get_live() else "video", name, uri, aspect, rate, False)
