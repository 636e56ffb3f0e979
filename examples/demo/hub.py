"""Gets the demo's detector from Hugging Face. It is under Apache-2.0, and knows the 80 classes of COCO."""

import hashlib
import json
import sys
import tempfile
from pathlib import Path

from detr import write_model
from huggingface_hub import hf_hub_download

REPOSITORY, COMMIT = "facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
SHA256 = {
    "config.json": "e7bcf3992363f27717a863f14b193140ad2e41d4338ee012730e58a92cae17e6",
    "model.safetensors": "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
}
# DETR has a label for each of COCO's ids, but no object has these. Most other detectors leave them out.
UNUSED_IDS = {0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83}


def download(name: str, folder: str) -> Path:
    try:
        path = Path(hf_hub_download(REPOSITORY, name, revision=COMMIT, cache_dir=folder))
    except OSError as fault:
        sys.exit(f"demo: {REPOSITORY} cannot be downloaded: {fault}")
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != SHA256[name]:
            sys.exit(f"demo: {name} of {REPOSITORY} arrived with the wrong checksum. Try again.")
    return path


def fetch_model(path: Path) -> None:
    """The file appears only once it is whole. Beside it goes coco80.txt, the labels for other detectors."""
    print(f"Downloading {REPOSITORY} from Hugging Face (167 MB, Apache-2.0) to make {path}", file=sys.stderr)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        names = json.loads(download("config.json", folder).read_bytes())["id2label"]
        labels = [names[str(number)] for number in range(len(names))]
        used = [label for number, label in enumerate(labels) if number not in UNUSED_IDS]
        path.with_name("coco80.txt").write_text("\n".join(used) + "\n", encoding="utf-8")
        made = Path(folder, path.name)
        write_model(download("model.safetensors", folder), labels, made)
        made.rename(path)
