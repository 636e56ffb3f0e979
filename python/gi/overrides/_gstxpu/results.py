"""A frame's analytics metadata as plain values, which own their data and so outlive the frame."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count, takewhile
from typing import Any, NamedTuple

from .library import Array, library

# isort: split
from gi.repository import GLib, Gst, GstAnalytics, GstVideo

WHOLE_FRAME = -1
ANY_TYPE = 0


class Box(NamedTuple):
    """In the frame's pixels, from its top left corner."""

    x: int
    y: int
    width: int
    height: int


class Keypoint(NamedTuple):
    x: float
    y: float
    confidence: float


class Class(NamedTuple):
    label: str | None
    confidence: float


class Text(NamedTuple):
    text: str
    confidence: float


@dataclass(eq=False)
class Mask:
    """Rows of region ids, which are stretched over the box. An object's own mask is 1 on it, and 0 elsewhere."""

    box: Box
    values: Array = field(repr=False)
    labels: dict[int, str]
    """The name of each region, for semantic segmentation."""


@dataclass(eq=False)
class Depth:
    """Rows of the model's own numbers, which are stretched over the box. A place that it did not see has NaN."""

    box: Box
    values: Array = field(repr=False)


@dataclass(eq=False)
class Tensor:
    """An output of a model, as it is."""

    name: str
    values: Array = field(repr=False)


@dataclass(eq=False, kw_only=True, repr=False)
class Results:
    """What models have said of an object or of a whole frame. Each model that gives a kind adds one to its list."""

    classes: list[Class] = field(default_factory=list)
    """The most confident first."""
    masks: list[Mask] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)
    embeddings: list[Array] = field(default_factory=list)
    depths: list[Depth] = field(default_factory=list)
    tensors: list[Tensor] = field(default_factory=list)

    @property
    def mask(self) -> Mask | None:
        return self.masks[0] if self.masks else None

    @property
    def text(self) -> str | None:
        return self.texts[0].text if self.texts else None

    @property
    def text_confidence(self) -> float | None:
        return self.texts[0].confidence if self.texts else None

    @property
    def embedding(self) -> Array | None:
        """A vector of length 1, so the dot product of two is their cosine similarity."""
        return self.embeddings[0] if self.embeddings else None

    @property
    def depth(self) -> Depth | None:
        return self.depths[0] if self.depths else None

    def __repr__(self) -> str:
        """Leaves out what it lacks, and other objects, which would repeat one another."""
        own_first = sorted(vars(self).items(), key=lambda item: item[0] in Results.__dataclass_fields__)
        shown = {name: value for name, value in own_first if value not in (None, []) and name != "parent"}
        for name in shown.keys() & {"embeddings", "keypoints", "children"}:
            shown[name] = f"<{len(shown[name])}>"
        if shown.get("label"):
            shown["label"] = repr(shown["label"])
        return f"{type(self).__name__}({', '.join(f'{name}={value}' for name, value in shown.items())})"


@dataclass(eq=False, kw_only=True, repr=False)
class Object(Results):
    label: str | None
    confidence: float
    box: Box
    angle: float = 0
    """In radians, by which the box is turned clockwise about its centre."""
    track: int | None = None
    keypoints: list[Keypoint] = field(default_factory=list)
    parent: Object | None = None
    """The object in whose crop a cascade found this one."""
    children: list[Object] = field(default_factory=list)


@dataclass(eq=False, kw_only=True, repr=False)
class Frame(Results):
    objects: list[Object]
    """All of them, also those that have a parent."""
    pts: int | None
    inferred: bool
    """False when a detector skipped the frame or its results were lost, so that no objects is not an empty scene."""
    truncated: bool
    """True when there were more objects than a limit allowed."""


def _label(quark: int) -> str | None:
    try:
        return GLib.quark_to_string(quark) if quark else None
    except UnicodeDecodeError as error:  # Another element's label may be any bytes.
        return error.object.decode(errors="replace")


def _to_array(data: Any, dtype: str, shape: list[int]) -> Array:
    import numpy as np

    return np.frombuffer(data.get_data() or b"", dtype).reshape(shape).copy()


def _read_classes(reader: Any, entry: Any, owner: Results) -> None:
    _, classes = entry.meta.get_cls_mtd(entry.id)
    owner.classes += (Class(_label(classes.get_quark(i)), classes.get_level(i)) for i in range(classes.get_length()))
    owner.classes.sort(key=lambda found: -found.confidence)


def _read_keypoints(reader: Any, entry: Any, owner: Results) -> None:
    if isinstance(owner, Object) and not owner.keypoints:
        points = (library.keypoints_mtd_get_point(entry, index) for index in count())
        owner.keypoints = [Keypoint(*point[1:]) for point in takewhile(lambda point: point[0], points)]


def _read_regions(pixels: Any) -> Array:
    """A mask that cannot be read, which only another element attaches, has no rows."""
    import numpy as np

    types = {
        GstVideo.VideoFormat.GRAY8: "u1",
        GstVideo.VideoFormat.GRAY16_LE: "<u2",
        GstVideo.VideoFormat.GRAY16_BE: ">u2",
    }
    video = GstVideo.buffer_get_video_meta(pixels)
    if video and video.format in types and video.width and video.height and video.stride[0] >= 0:
        dtype, start, stride = np.dtype(types[video.format]), video.offset[0], video.stride[0]
        end = start + (video.height - 1) * stride + video.width * dtype.itemsize
        if end <= pixels.get_size():
            shape, strides = (video.height, video.width), (stride, dtype.itemsize)
            rows: Array = np.ndarray(shape, dtype, pixels.extract_dup(0, end), start, strides)
            return rows.astype(dtype.newbyteorder("="), order="C")
    return np.zeros((0, 0), np.uint8)


def _read_mask(reader: Any, entry: Any, owner: Results) -> None:
    _, mask = entry.meta.get_segmentation_mtd(entry.id)
    pixels, *box = mask.get_mask()
    labels = {}
    for index in reader.list_parts(entry.id):
        _, names = entry.meta.get_cls_mtd(index)
        for region in range(min(mask.get_region_count(), names.get_length())):
            labels[mask.get_region_id(region)] = _label(names.get_quark(region)) or ""
    owner.masks.append(Mask(Box(*box), _read_regions(pixels), labels))


def _read_text(reader: Any, entry: Any, owner: Results) -> None:
    owner.texts.append(Text(*library.text_mtd_get_text(entry)))


def _read_embedding(reader: Any, entry: Any, owner: Results) -> None:
    import numpy as np

    owner.embeddings.append(np.array(library.embedding_mtd_get_values(entry), np.float32))


def _read_depth(reader: Any, entry: Any, owner: Results) -> None:
    data, width, height = library.depth_mtd_get_map(entry)
    _, *box = library.depth_mtd_get_location(entry)
    owner.depths.append(Depth(Box(*box), _to_array(data, "float32", [height, width])))


def _add_tensor(owner: Results, data: Any, name: str | None, dtype: str | None, dims: list[int] | None) -> None:
    """Only other elements attach a tensor of a type that is not known here, or whose data do not fill its shape."""
    import numpy as np

    if dtype and data.get_size() == math.prod(dims or []) * np.dtype(dtype).itemsize:
        owner.tensors.append(Tensor(name or "", _to_array(data, dtype, dims or [])))


def _read_tensor(reader: Any, entry: Any, owner: Results) -> None:
    data, name, dtype = library.tensor_mtd_get_data(entry)
    _add_tensor(owner, data, name, dtype, library.tensor_mtd_get_dims(entry))


READERS: dict[int, Callable[[Any, Any, Results], None]] = {
    GstAnalytics.ClsMtd.get_mtd_type(): _read_classes,
    library.keypoints_mtd_get_mtd_type(): _read_keypoints,
    library.text_mtd_get_mtd_type(): _read_text,
    library.embedding_mtd_get_mtd_type(): _read_embedding,
    library.depth_mtd_get_mtd_type(): _read_depth,
    library.tensor_mtd_get_mtd_type(): _read_tensor,
}
if hasattr(GstAnalytics, "SegmentationMtd"):  # from GStreamer 1.26
    READERS[GstAnalytics.SegmentationMtd.get_mtd_type()] = _read_mask


def _read_parts(reader: Any, index: int, owner: Results) -> None:
    for part in reader.list_parts(index):
        _, entry = reader.get_meta().get_mtd(part, ANY_TYPE)
        if read := READERS.get(entry.get_mtd_type()):
            read(reader, entry, owner)


def _read_objects(reader: Any) -> list[Object]:
    objects, parents = {}, {}
    for info in takewhile(bool, map(reader.get_object, count())):
        try:
            label = info.label
        except UnicodeDecodeError as error:
            label = error.object.decode(errors="replace")
        found = objects[info.id] = Object(
            label=label,
            confidence=info.confidence,
            box=Box(info.x, info.y, info.width, info.height),
            angle=info.angle,
            track=info.track if info.has_track else None,
        )
        parents[info.id] = info.parent
        _read_parts(reader, info.id, found)
    for index, found in objects.items():
        found.parent = objects.get(parents[index])
        if found.parent:
            found.parent.children.append(found)
    return list(objects.values())


def _open(frame: Any) -> tuple[Any, Any]:
    """Gives the buffer, and its reader. The entries that come from that are valid only while it lives."""
    buffer, caps = (frame.get_buffer(), frame.get_caps()) if isinstance(frame, Gst.Sample) else (frame, None)
    if not isinstance(buffer, Gst.Buffer):
        found = "None" if buffer is None else type(buffer).__name__
        raise TypeError(f"results are read from a Gst.Buffer, or a Gst.Sample that has one, and not from {found}")
    return buffer, library.Reader.new(buffer, caps)


def read_objects(frame: Gst.Buffer | Gst.Sample) -> list[Object]:
    """Copies a frame's objects out of its metadata, in the order that xpujson writes them. It reads no pixels."""
    _, reader = _open(frame)
    return _read_objects(reader)


def read_frame(frame: Gst.Buffer | Gst.Sample) -> Frame:
    """As read_objects(), and also the results that belong to the whole frame."""
    buffer, reader = _open(frame)
    inferred, truncated = reader.is_inferred()
    pts = None if buffer.pts == Gst.CLOCK_TIME_NONE else buffer.pts
    whole = Frame(objects=_read_objects(reader), pts=pts, inferred=inferred, truncated=truncated)
    _read_parts(reader, WHOLE_FRAME, whole)
    for tensor in takewhile(lambda tensor: tensor[0] is not None, map(reader.get_tensor, count())):
        _add_tensor(whole, *tensor)
    return whole
