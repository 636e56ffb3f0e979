"""Times model.run() on a 1080p input, beside the C library and the tool: python_run.py [DEVICE]"""

import json
import statistics
import sys
import tempfile
import timeit
from pathlib import Path

import gi
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
gi.require_versions({"Gst": "1.0", "GstXpu": "1.0"})


def median_ms(work):
    return 1e3 * statistics.median(timeit.repeat(work, number=1, repeat=41))


def main(device="auto"):
    import support
    from gi.repository import Gst, GstXpu
    from onnx.helper import make_node

    x = np.random.default_rng(0).random((1, 3, 1080, 1920), "f")
    with tempfile.TemporaryDirectory() as folder:
        path = support.save_model(Path(folder) / "relu.onnx", [make_node("Relu", ["x"], ["y"])], x.shape)
        bench = json.loads(support.run("gst-xpu-1.0", "bench", path, "--json", f"--device={device}").stdout)
        model = GstXpu.load_model(path, device)
    graph = model._compiled[x.shape,].graph
    print(f"bench        {bench['median_ms']:.1f} ms")
    print(f"graph        {median_ms(lambda: graph.submit().wait(Gst.CLOCK_TIME_NONE)):.1f} ms")
    print(f"model.run()  {median_ms(lambda: model.run(x)):.1f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
