"""Rewrites the record of the public surface: ./dev exec python3 tests/surface/record.py build-dev"""

import os
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent))

import abi
import names


def write(build, folder):
    built = build / "gst-libs" / "gst" / "xpu"
    abi.dump(built / "libgstxpu-1.0.so", folder / "library.abi")
    with tempfile.TemporaryDirectory() as scratch:
        lines = names.list_all(built / "GstXpu-1.0.gir", Path(scratch), frames=300)
    (folder / "names.txt").write_text("".join(f"{line}\n" for line in sorted(lines)))


if __name__ == "__main__":
    os.environ["VK_LOADER_DRIVERS_SELECT"] = "*lvp*"  # as in the tests: a GPU's sensors would add fields
    os.environ["GST_XPU_DISABLE"] = "onnxruntime"  # which has fewer statistics
    write(Path(sys.argv[1]), HERE)
