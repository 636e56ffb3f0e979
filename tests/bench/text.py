"""Compares what a cascade reads on page.png, upright and turned, with what RapidOCR reads with the same models.

    ./dev exec pip install --target /tmp/rapidocr --no-deps --ignore-requires-python \\
        rapidocr-onnxruntime==1.4.4 opencv-python-headless pyclipper
    ./dev exec env PYTHONPATH=/tmp/rapidocr:tests python3 tests/bench/text.py [DEGREES...]

RapidOCR scores a box by the cells of its blob here, as xpuinfer does. By default it takes all the cells in the box, and
then drops this page's bent lines. The page is square, so that one size of input serves every angle.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import rapidocr_onnxruntime
import support
from PIL import Image

MODELS = Path(rapidocr_onnxruntime.__file__).parent / "models"
SIDE, INPUT_SIDE = 448, 896


def count_edits(a: str, b: str) -> int:
    above = list(range(len(b) + 1))
    for i, x in enumerate(a):
        row = [i + 1]
        for j, y in enumerate(b):
            row.append(min(above[j] + (x != y), above[j + 1] + 1, row[j] + 1))
        above = row
    return above[-1]


def read_with_xpuinfer(picture: Path) -> list[str]:
    output = picture.with_suffix(".jsonl")
    line = (
        f"filesrc location={picture} ! pngdec ! xpuinfer model-file={MODELS}/ch_PP-OCRv4_det_infer.onnx"
        f" decoder=text-boxes input-size={INPUT_SIDE}x{INPUT_SIDE} mean=127.5 std=127.5 threshold=0.5"
        f" ! xpuinfer model-file={MODELS}/ch_PP-OCRv4_rec_infer.onnx inference-region=roi-list threshold=0.5"
        f" ! xpujson location={output} ! fakesink"
    )
    subprocess.run(["gst-launch-1.0", "-f", "-q", *line.split()], check=True, timeout=support.PATIENCE)
    return [found["text"] for found in support.read_lines(output)[0]["objects"] if "text" in found]


def main() -> None:
    reference = rapidocr_onnxruntime.RapidOCR(det_score_mode="slow", det_limit_side_len=INPUT_SIDE)
    page = Image.open(support.DATA / "media/page.png").convert("RGB")
    square = Image.new("RGB", (SIDE, SIDE), "white")
    square.paste(page, ((SIDE - page.width) // 2, (SIDE - page.height) // 2))
    for degrees in map(float, sys.argv[1:] or (0, 20)):
        with tempfile.TemporaryDirectory() as folder:
            picture = Path(folder) / "page.png"
            square.rotate(degrees, Image.Resampling.BICUBIC, fillcolor="white").save(picture)
            ours = "\n".join(read_with_xpuinfer(picture))
            theirs = "\n".join(text for _, text, _ in reference(str(picture), use_cls=False)[0])
        print(f"xpuinfer:\n{ours}\nRapidOCR:\n{theirs}")
        for name, a, b in ("all", ours, theirs), ("no spaces", ours.replace(" ", ""), theirs.replace(" ", "")):
            print(f"{degrees:g} degrees, {name}: {count_edits(a, b)} of {len(b)} characters differ")


if __name__ == "__main__":
    main()
