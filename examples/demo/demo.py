#!/usr/bin/env python3
"""Classifies a picture or video with a trained ResNet-18, prints what it shows, and saves it with that drawn on.

demo.py [FILE]
"""

import hashlib
import json
import mimetypes
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from huggingface_hub import hf_hub_download
from resnet18 import write_model

# Repository, commit, file and SHA-256. Both are under Apache-2.0; the second is only for ImageNet's class names.
WEIGHTS = (
    "timm/resnet18.a1_in1k",
    "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "model.safetensors",
    "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
)
CLASS_NAMES = (
    "microsoft/resnet-50",
    "34c2154c194f829b11125337b98c8f5f9965ff19",
    "config.json",
    "a1be0f56d516d0b55f9844ce0fbfe5fb359195cba6c6c102d41ae6c202c84d5e",
)
# CC0, by Stefan van der Walt and Rachel Michetti. Debian's python3-skimage has them.
PICTURES = [Path("/usr/lib/python3/dist-packages/skimage/data", name) for name in ("chelsea.png", "coffee.png")]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gst-xpu-dev", "demo")
RESULTS = Path(__file__).resolve().parents[2] / "build-dev" / "demo"


def download(repository: str, commit: str, name: str, sha256: str) -> bytes:
    print(f"Downloading {name} of {repository} from Hugging Face", file=sys.stderr)
    try:
        data = Path(hf_hub_download(repository, name, revision=commit, cache_dir=CACHE / "hub")).read_bytes()
    except OSError as fault:
        sys.exit(f"demo: {repository} cannot be downloaded: {fault}")
    if hashlib.sha256(data).hexdigest() != sha256:
        sys.exit(f"demo: {name} of {repository} has the wrong checksum. Delete {CACHE} to try again.")
    return data


def get_model_and_labels() -> tuple[Path, Path]:
    model, labels = CACHE / "resnet18.onnx", CACHE / "imagenet.txt"
    if not (model.exists() and labels.exists()):
        names = json.loads(download(*CLASS_NAMES))["id2label"]
        labels.write_text("".join(names[str(i)].split(",")[0] + "\n" for i in range(len(names))), encoding="utf-8")
        write_model(download(*WEIGHTS), model.with_suffix(".part"))
        model.with_suffix(".part").rename(model)
    return model, labels


def choose_encoder(media: Path) -> tuple[str, list[str]]:
    """The suffix of the annotated file, and the elements that make it."""
    if (mimetypes.guess_type(media)[0] or "").startswith("image/"):
        return ".png", ["pngenc", "snapshot=true"]
    return ".webm", ["vp8enc", "deadline=1", "target-bitrate=20000000", "min-quantizer=10", "!", "webmmux"]


def classify(media: Path, model: Path, labels: Path) -> None:
    suffix, encoder = choose_encoder(media)
    annotated = RESULTS / f"{media.stem}-annotated{suffix}"
    RESULTS.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("r", suffix=".jsonl", encoding="utf-8") as lines:
        command = ["gst-launch-1.0", "-q", "filesrc", f"location={media}", "!", "decodebin3", "!", "videoconvert", "!"]
        command += ["xpuinfer", f"model-file={model}", f"labels-file={labels}", "threshold=0.02", "max-detections=3"]
        command += ["!", "xpujson", f"location={lines.name}", "!", "xpuoverlay"]
        command += ["!", *encoder, "!", "filesink", f"location={annotated}"]
        print("\n$", shlex.join(command).replace("'!'", "!"), flush=True)
        if subprocess.call(command):
            sys.exit(f"demo: {media} could not be classified")
        shown = None
        for frame in map(json.loads, lines):
            classes = frame.get("classes", [])
            best = classes[0]["label"] if classes else ""
            if best != shown:  # of a video, only the frames where the answer changes
                answer = ", ".join(f"{found['label']} {found['confidence']:.0%}" for found in classes)
                print(f"{media.name}, frame {frame['frame']}: {answer or 'nothing it knows'}")
            shown = best
    print(f"Saved {annotated}")


def main() -> None:
    files = [Path(name) for name in sys.argv[1:]] or PICTURES
    for media in files:
        if not media.is_file():
            sys.exit(f"demo: there is no file {media}")
    model, labels = get_model_and_labels()
    for media in files:
        classify(media, model, labels)


if __name__ == "__main__":
    main()
