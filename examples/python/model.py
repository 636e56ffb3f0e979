#!/usr/bin/python3
"""Runs an ONNX model on NumPy arrays, each under its name in the model: model.py MODEL INPUTS.npz OUTPUTS.npz"""

import sys

import gi
import numpy as np

gi.require_version("GstXpu", "1.0")
from gi.repository import GstXpu

if len(sys.argv) != 4:
    sys.exit(__doc__)
path, inputs, outputs = sys.argv[1:]
try:
    model = GstXpu.load_model(path)
    np.savez(outputs, **model.run_named(np.load(inputs)))
except (OSError, RuntimeError, TypeError, ValueError) as error:
    sys.exit(str(error))
