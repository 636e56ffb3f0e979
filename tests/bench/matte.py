"""How much a matte flickers and trails on a video: matte.py MODEL VIDEO [PROPERTY=VALUE...]

The edge is where the model's own matte lies between 0.1 and 0.9, in a frame or the one before. A pixel is still when
the mean of the 5x5 round it changes by under 3 levels in each colour, and it flickers when it is still and its alpha
changes by over 0.1. Flicker is the count of those anywhere, over that of the edge's still pixels. A pixel trails when
it has changed by over 40 levels, and its alpha is over 0.5 from what it is with no smoothing. Those are counted over
all that changed so.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

WIDTH, HEIGHT = 640, 480
SETTINGS = {
    "the model's own": "smooth-matte=false refine-matte=false",
    "smoothed": "refine-matte=false",
    "refined": "smooth-matte=false",
    "both": "",
}


def filtered(model, video, settings):
    """The frames, and the CPU seconds that they took."""
    with tempfile.TemporaryDirectory() as folder:
        output, start = Path(folder) / "out.raw", resource.getrusage(resource.RUSAGE_CHILDREN)
        line = f"! decodebin3 ! videoconvertscale ! video/x-raw,format=RGBA,width={WIDTH},height={HEIGHT} ! xpufilter"
        command = ["gst-launch-1.0", "-fq", "filesrc", f"location={video}", *line.split(), f"model-file={model}"]
        command += ["effect=alpha", *settings, "!", "video/x-raw,format=RGBA", "!", "filesink", f"location={output}"]
        subprocess.run(command, check=True, timeout=600)
        seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - start.ru_utime
        return np.fromfile(output, np.uint8).reshape(-1, HEIGHT, WIDTH, 4), seconds


def local_change(before, after):
    change = np.pad(np.int16(after) - before, [(2, 2), (2, 2), (0, 0)], "edge")
    rows = sum(change[i : i + HEIGHT] for i in range(5))
    return abs(sum(rows[:, i : i + WIDTH] for i in range(5))).max(2) // 25


def main(model, video, *properties):
    alphas, times = {}, {}
    for name, settings in SETTINGS.items():
        frames, times[name] = filtered(model, video, [*settings.split(), *properties])
        alphas[name] = np.int16(frames[..., 3])
    change = np.array([local_change(a, b) for a, b in zip(frames[:-1, ..., :3], frames[1:, ..., :3], strict=True)])
    soft = abs(alphas["the model's own"] - 127.5) < 0.4 * 255
    still, moved = change < 3, change > 40
    n_edge = (still & (soft[1:] | soft[:-1])).sum()
    for name, alpha in alphas.items():
        unsmoothed = alphas["refined" if name in ("refined", "both") else "the model's own"]
        flicker = (still & (abs(np.diff(alpha, axis=0)) > 25.5)).sum() / n_edge
        trail = (moved & (abs(alpha - unsmoothed)[1:] > 127.5)).sum() / max(moved.sum(), 1)
        print(f"{name}: {flicker:.1%} flicker, {trail:.2%} trail, {1000 * times[name] / len(alpha):.0f} CPU ms a frame")


if __name__ == "__main__":
    main(*sys.argv[1:])
