"""Saves a detector for the image to carry: make_model.py FOLDER"""

import sys
from pathlib import Path

import support

folder = Path(sys.argv[1])
model, labels, _ = support.save_dog_finder(folder)
# Only their owner can read them, as after some downloads.
model.rename(folder / "model.onnx").chmod(0o600)
labels.chmod(0o600)
