"""The C library without its overrides, which these modules can import whichever of them is imported first."""

from typing import TYPE_CHECKING, Any, TypeAlias

import gi
from gi.module import get_introspection_module

if TYPE_CHECKING:
    from numpy.typing import NDArray

Array: TypeAlias = "NDArray[Any]"

gi.require_versions({"Gst": "1.0", "GstAnalytics": "1.0", "GstVideo": "1.0"})
library = get_introspection_module("GstXpu")
