"""Rules about the source itself."""

import re

import support

LIBRARY = support.TOP / "gst-libs" / "gst" / "xpu"
# What each folder may include besides itself and base/: other folders, and other libraries than GLib and libc.
USES = {
    LIBRARY / "base": set(),
    LIBRARY / "ir": set(),
    LIBRARY / "onnx": {"ir", "<protobuf-c"},
    LIBRARY / "passes": {"ir"},
    LIBRARY / "codegen": {"ir"},
    LIBRARY / "vulkan": {"<vulkan", "<shaderc"},
    LIBRARY / "xrt": set(),
    LIBRARY / "npu": {"xrt", "<glib"},
    LIBRARY / "runtime": {"ir", "onnx", "passes", "codegen", "vulkan", "npu"},
    LIBRARY / "frames": {"runtime", "<gst"},
    LIBRARY / "analytics": {"<gst"},
    LIBRARY / "vision": {"runtime", "frames", "analytics", "<gst", "<json-glib"},
    LIBRARY / "recipes": {"runtime", "frames", "vision", "<gst"},
    LIBRARY / "filters": {"runtime", "frames", "vision", "recipes", "<gst"},
    LIBRARY / "overlay": {"runtime", "frames", "analytics", "tracking", "<gst", "<pango"},
    LIBRARY / "tracking": set(),
    LIBRARY / "pacing": set(),
    LIBRARY / "monitor": {"runtime", "<gst", "<json-glib", "<libsoup"},
    LIBRARY: {"runtime", "frames", "analytics", "vision", "recipes", "monitor", "<gst"},
    support.TOP / "plugins" / "xpu": {
        "runtime",
        "frames",
        "analytics",
        "vision",
        "pacing",
        "filters",
        "monitor",
        "overlay",
        "tracking",
        "<gst",
        "<json-glib",
    },
    support.TOP / "tools" / "gst-xpu": {"runtime", "frames", "filters", "vision", "monitor", "<json-glib"},
}


class SourceTest(support.TestCase):
    def test_folders_include_only_what_lies_below_them(self):
        self.assertLessEqual({path.parent for path in LIBRARY.glob("*/*.c")}, set(USES))
        for folder, allowed in USES.items():
            for path in folder.glob("*.[ch]"):
                with self.subTest(path):
                    text = path.read_text()
                    used = set(re.findall(r'#include "?(<?[\w-]+)/', text)) - {folder.name, "base", "<sys"}
                    self.assertLessEqual(used, allowed)
                    self.assertTrue(folder.name == "vulkan" or "vulkan/private.h" not in text)


if __name__ == "__main__":
    support.main()
