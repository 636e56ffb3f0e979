#!/usr/bin/env python3
"""Times networks in int8 beside the same ones in fp16, on one GPU: integers.py FOLDER [NETWORK@BATCH...]

It needs what side_by_side.py does. Each network is quantised by `gst-xpu-1.0 quantize`, with only its heads in floats,
on pictures of noise. A line of JSON has the milliseconds with the cost model's tiles, and for the first two networks
also with no matrix units, and after tuning.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from networks import NETWORKS, build
from torchvision.utils import save_image

CASES = ["resnet50@32", "detector-m@8", "resnet50@1", "detector@1", "detector@16", "mobilenetv3@32", "vit-small@32"]


def tool(*arguments: object, off: str = "") -> dict:
    environment = os.environ | {"GST_XPU_DISABLE": off}
    return json.loads(subprocess.check_output(["gst-xpu-1.0", *map(str, arguments), "--json"], env=environment))


def quantise(folder: Path, name: str) -> None:
    samples = [f"--sample={path}" for path in folder.glob("*.png")]
    settings = "--decoder=none", "--mean=0", "--std=255", "--goal=0", "--min-agreement=0"
    tool("quantize", folder / f"{name}-fp16.onnx", *samples, *settings, f"--output={folder}/{name}-int8.onnx")


def main(folder: Path, cases: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for i in range(4):
        save_image(torch.rand(3, 640, 640), folder / f"{i}.png")
    with ThreadPoolExecutor() as pool:
        jobs = []
        for name in dict.fromkeys(case.split("@")[0] for case in cases):
            x = torch.rand(1, 3, *NETWORKS[name][1:3], device="cuda")
            torch.onnx.export(build(name), (x,), folder / f"{name}-fp16.onnx", opset_version=17, dynamo=False)
            jobs.append(pool.submit(quantise, folder, name))
        for job in jobs:
            job.result()
    for place, case in enumerate(cases):
        name, batch = case.split("@")
        row = {}
        for kind in "fp16", "int8":
            model = folder / f"{name}-{kind}.onnx", f"--batch={batch}"
            row[kind] = tool("bench", *model, off="tuning")["median_ms"]
            if place < 2:
                row[f"{kind}_no_matrices"] = tool("bench", *model, off="tuning,cooperative-matrix")["median_ms"]
                tool("tune", *model)
                row[f"{kind}_tuned"] = tool("bench", *model)["median_ms"]
        print(json.dumps({"case": case} | {key: round(value, 3) for key, value in row.items()}), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or CASES)
