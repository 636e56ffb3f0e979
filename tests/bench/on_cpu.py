"""Times a model on lavapipe beside ONNX Runtime, on the same cores: on_cpu.py MODEL

The model has one fp32 input of a fixed shape. Tuning goes to a cache of its own.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import timeit

import numpy as np
import onnxruntime


def peer_ms(model):
    session = onnxruntime.InferenceSession(model)
    (port,) = session.get_inputs()
    feed = {port.name: np.random.default_rng(0).random(port.shape, "f")}
    return 1e3 * statistics.median(timeit.repeat(lambda: session.run(None, feed), number=1, repeat=60)[10:])


def main(model):
    with tempfile.TemporaryDirectory() as cache:
        on_lavapipe = {"VK_LOADER_DRIVERS_SELECT": "*lvp*", "GST_XPU_DISABLE": "onnxruntime"}
        environment = os.environ | on_lavapipe | {"GST_XPU_CACHE_DIR": cache}

        def tool(command):
            return json.loads(subprocess.check_output(["gst-xpu-1.0", command, model, "--json"], env=environment))

        row = {"onnxruntime_ms": peer_ms(model), "untuned_ms": tool("bench")["median_ms"]}
        row["tuning_s"] = timeit.timeit(lambda: tool("tune"), number=1)
        row["tuned_ms"] = tool("bench")["median_ms"]
    print(json.dumps({key: round(value, 1) for key, value in row.items()}))


if __name__ == "__main__":
    main(sys.argv[1])
