"""Adds NumPy arrays and plain values to the GstXpu module. PyGObject loads this file when that is imported.

Only the functions that take or give arrays import NumPy, so everything else works without it.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gi.overrides import override
from gi.repository import GstAnalytics

from ._gstxpu.library import Array, library
from ._gstxpu.model import Input, LoadedModel, load_model
from ._gstxpu.results import (
    Box,
    Class,
    Depth,
    Frame,
    Keypoint,
    Mask,
    Object,
    Results,
    Tensor,
    Text,
    read_frame,
    read_objects,
)

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    def __getattr__(name: str) -> Any:
        """The rest of the module is the C library's, and is made at run time."""


__all__ = [
    "Box",
    "Channel",
    "Class",
    "Depth",
    "Frame",
    "Input",
    "Keypoint",
    "LoadedModel",
    "Mask",
    "Object",
    "Results",
    "Tensor",
    "Text",
    "load_model",
    "read_frame",
    "read_objects",
]


class Channel(library.Channel):  # type: ignore[misc]
    def create(self, data: Array | bytes | bytearray | memoryview | Sequence[int]) -> Any:
        """Copies bytes, or an array's elements in row-major order, to a new GstXpu.Buffer."""
        # PyGObject copies only bytes at once. Of anything else, it takes each item for one byte.
        numpy = sys.modules.get("numpy")
        if numpy and isinstance(data, numpy.ndarray):
            if data.dtype.hasobject:
                raise TypeError("the array holds Python objects, which a device cannot use. Give it a numeric dtype.")
            data = data.astype(data.dtype.newbyteorder("="), copy=False).tobytes()
        elif isinstance(data, bytearray | memoryview):
            data = bytes(data)
        return super().create(data)

    def read_array(self, buffer: Any, dtype: DTypeLike) -> Array:
        """Waits for the work so far, and copies a GstXpu.Buffer to a new array of one axis."""
        import numpy as np

        return np.frombuffer(self.read(buffer).get_data(), dtype).copy()


override(Channel)


def _make_entries_iterable() -> None:
    """gst-python looks up each entry of `for item in meta` in a table, which has only GStreamer's own types."""
    getters = getattr(sys.modules.get("gi.overrides.GstAnalytics"), "__mtd_types__", {})
    for name in "depth", "embedding", "keypoints", "tensor", "text":
        kind = getattr(library, f"{name}_mtd_get_mtd_type")()
        getters[kind] = lambda meta, index, kind=kind: GstAnalytics.RelationMeta.get_mtd(meta, index, kind)


_make_entries_iterable()
