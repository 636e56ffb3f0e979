"""1080p NV12 through a model with no GPU, beside upstream's elements: cpu-pipeline.py MODEL [ROUNDS [FRAMES]]

They take turns, so that other work on the machine slows them alike. Upstream's pipeline stops at the tensors, and
ours goes on to the objects. Starting up is left out: from the time by GStreamer, and from the CPU time by a short run.
"""

import re
import resource
import statistics
import subprocess
import sys
import tempfile

import onnx

SOURCE = "videotestsrc num-buffers=1 ! video/x-raw,format=NV12,width=1920,height=1080 ! imagefreeze num-buffers={}"
FEWEST_FRAMES = 4


def launch(elements: str, frames: int) -> tuple[float, float]:
    """The seconds that it played for, and its CPU time."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = ["gst-launch-1.0", "--no-fault", *f"{SOURCE.format(frames)} ! {elements} ! fakesink".split()]
    output = subprocess.run(command, capture_output=True, text=True, check=True, timeout=600).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    minutes, seconds = re.findall(r"Execution ended after 0:(\d+):([\d.]+)", output)[0]
    return 60 * int(minutes) + float(seconds), after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare(model: str, rounds: int, frames: int) -> None:
    upstream = f"videoconvertscale ! onnxinference input-image-format=chw model-file={model}"
    rivals = {
        "xpuinfer device=cpu": f"xpuinfer model-file={model} device=cpu",
        "onnxinference": upstream,
        "the same, optimised": f"{upstream} optimization-level=enable-all",
    }
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in rivals}
    for elements in rivals.values():
        launch(elements, FEWEST_FRAMES)  # which fills the caches
    for _ in range(rounds):
        for name, elements in rivals.items():
            short, long = (launch(elements, FEWEST_FRAMES + more) for more in (0, frames))
            results[name].append((frames / (long[0] - short[0]), 1e3 * (long[1] - short[1]) / frames))
    for name, pairs in results.items():
        rates, times = zip(*pairs, strict=True)
        spread = f"{min(rates):.1f} to {max(rates):.1f}"
        cost = f"{statistics.median(times):.1f} ms of CPU time each"
        print(f"{name:20} {statistics.median(rates):6.1f} frames a second ({spread}), {cost}")


def main(path: str, rounds: str = "5", frames: str = "200") -> None:
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {output.name: output.name for output in model.graph.output})  # upstream's ids
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, f"{folder}/model.onnx")
        compare(f"{folder}/model.onnx", int(rounds), int(frames))


if __name__ == "__main__":
    main(*sys.argv[1:])
