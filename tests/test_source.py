"""Rules about the source itself: test_source.py BUILD_FOLDER"""

import graphlib
import re
import sys
from collections import defaultdict
from pathlib import Path

import support

BUILD = Path(sys.argv.pop(1))
LIBRARY = support.TOP / "gst-libs" / "gst" / "xpu"
RUNTIME = {"ir", "vulkan", "ort", "runtime"}
# What each folder may use besides itself and base/: other folders, and other libraries than GLib and libc.
USES = {
    LIBRARY / "base": {"<gst"},
    LIBRARY / "ir": set(),
    LIBRARY / "onnx": {"ir", "<protobuf-c"},
    LIBRARY / "passes": {"ir"},
    LIBRARY / "codegen": {"ir"},
    LIBRARY / "vulkan": {"<vulkan", "<shaderc"},
    LIBRARY / "xrt": set(),
    LIBRARY / "npu": {"xrt", "<glib", "<gio"},
    LIBRARY / "ort": {"ir", "onnx", "<glib", "<gst"},
    LIBRARY / "runtime": {"ir", "vulkan", "npu", "ort"},
    LIBRARY / "model": RUNTIME | {"onnx", "passes", "codegen"},
    LIBRARY / "frames": {"vulkan", "runtime", "<gst"},
    LIBRARY / "analytics": {"<gst"},
    LIBRARY / "decoders": RUNTIME | {"model", "frames", "analytics", "<gst", "<json-glib"},
    LIBRARY / "infer": RUNTIME | {"model", "frames", "analytics", "decoders"},
    LIBRARY / "recipes": RUNTIME | {"npu", "model", "frames", "infer", "<gst"},
    LIBRARY / "filters": {"ir", "runtime", "model", "frames", "decoders", "infer", "recipes", "<gst"},
    LIBRARY / "events": {"vulkan", "runtime", "frames", "analytics", "<glib", "<gst"},
    LIBRARY / "overlay": {"vulkan", "runtime", "frames", "analytics", "events", "tracking", "<gst", "<pango"},
    LIBRARY / "tracking": set(),
    LIBRARY / "pacing": set(),
    LIBRARY / "gate": {"runtime", "frames", "analytics"},
    LIBRARY / "monitor": {"vulkan", "npu", "ort", "runtime", "model", "<gst", "<json-glib", "<libsoup"},
    LIBRARY / "api": RUNTIME | {"model", "frames", "analytics", "infer", "recipes", "monitor", "<gst"},
}
ON_TOP = support.TOP / "plugins" / "xpu", support.TOP / "tools" / "gst-xpu"
# A graph and its queue know each other, as do the operators and their table. So do the driver's loader and its exit.
MAY_HAVE_CIRCLES = {"runtime", "onnx", "vulkan", "npu"}


def list_calls():
    """For each source of the library and the plugin: the others whose symbols it needs."""
    definers, needs = {}, defaultdict(set)
    objects = [*BUILD.glob("gst-libs/gst/xpu/*/*.a.p/*.c.o"), *BUILD.glob("plugins/xpu/*.p/*.c.o")]
    for line in support.run("nm", "--extern-only", "--print-file-name", *objects).stdout.splitlines():
        name, _, entry = line.rpartition(":")
        built, (*_, kind, symbol) = Path(name), entry.split()
        source = support.TOP / built.parent.parent.relative_to(BUILD) / built.stem
        if not source.exists():
            continue
        if kind == "U":
            needs[source].add(symbol)
        else:
            definers[symbol] = source
    return {source: {definers[symbol] for symbol in symbols & set(definers)} for source, symbols in needs.items()}


def glsl_code(name):
    return re.sub(r"//.*", "", (LIBRARY / "codegen" / "kernels" / f"{name}.glsl").read_text())


class SourceTest(support.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.calls = list_calls()

    def test_folders_include_only_what_lies_below_them(self):
        self.assertLessEqual({path.parent for path in LIBRARY.glob("*/*.c")}, set(USES))
        for folder in *USES, *ON_TOP:
            for path in folder.glob("*.[ch]"):
                with self.subTest(path):
                    text = path.read_text()
                    used = set(re.findall(r'#include "?(<?[\w-]+)/', text)) - {folder.name, "base", "<sys"}
                    self.assertLessEqual(used, USES.get(folder, used))
                    self.assertTrue(folder.name == "vulkan" or "vulkan/private.h" not in text)

    def test_folders_call_only_what_lies_below_them(self):
        """Headers pass on those that they include, so only the symbols show all."""
        self.assertGreaterEqual({source.parent for source in self.calls}, set(USES) - {LIBRARY / "xrt"})
        for source, others in self.calls.items():
            with self.subTest(source):
                used = {other.parent.name for other in others} - {source.parent.name, "base"}
                self.assertLessEqual(used, USES.get(source.parent, used))
        graphlib.TopologicalSorter({folder.name: used for folder, used in USES.items()}).prepare()

    def test_files_do_not_call_each_other_in_circles(self):
        calls = {source: others for source, others in self.calls.items() if source.parent.name not in MAY_HAVE_CIRCLES}
        self.assertGreater(len(list(graphlib.TopologicalSorter(calls).static_order())), 100)

    def test_templates_list_the_macros_that_they_need(self):
        shared = "common", "fragment-types", "fragments", "matrix-layout", "stage", "sums", "fill"
        follows = {"attention-matrix": "attention-staged", "attention-plain": "attention-staged"}
        follows |= {"packed": "runs", "winograd": "runs", "dot": "staging", "gather": "staging"}
        for path in (LIBRARY / "codegen" / "kernels").glob("*.glsl"):
            with self.subTest(path.name):
                known = "".join(map(glsl_code, (path.stem, follows.get(path.stem, "common"), *shared)))
                defined = set(re.findall(r"(?<=#define )\w+|\w+(?= =)", known)) | {"THREADS", "WORKGROUPS"}
                needed = set(re.findall(r"\b[A-Z][A-Z_]*\b", glsl_code(path.stem))) - defined
                listed = re.search(r"// Generated:.*\n(//.*\n)*", path.read_text())[0]
                self.assertLessEqual(needed, set(re.findall(r"\w+", listed)))


if __name__ == "__main__":
    support.main()
