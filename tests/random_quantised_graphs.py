"""Seeded random small graphs whose steps have quantisers between them.

A quantiser is kept only if no value lies near the middle of two of its steps, so rounding has one right answer.
"""

import numpy as np
import random_graphs as steps
from random_graphs import CHANNELS, require

MAX_ELEMENTS = 3000
LEAST_MARGIN = 3e-4  # in steps


def is_decided(values, scale):
    return np.abs(np.abs(values / scale) % 1 - 0.5).min() > LEAST_MARGIN


class QuantisedGraph(steps.Graph):
    def __init__(self, seed):
        self.quantisers = []
        super().__init__(seed)

    def step(self, x):
        require(not x.counted)
        if self.random() < (0.8 if len(self.values) > 1 else 0):
            y = self.choice(steps.ANY_SHAPE + steps.FIXED_SHAPE + 3 * BETWEEN_LAYERS + 4 * LAYERS)(self, x)
        else:
            y = self.choice(LAYERS)(self, x)
        require(not y.counted and y.array.size <= MAX_ELEMENTS and y.array.dtype == "f")
        return self.requantise(y) if self.random() < 0.6 else y

    def zero_point(self, kind, shape=()):
        limits = np.iinfo(kind)
        middle = np.full(shape, (limits.min + limits.max + 1) // 2, kind)
        any_byte = self.numbers.integers(limits.min, limits.max + 1, shape).astype(kind)
        return self.choice([middle, middle, any_byte, any_byte, np.full(shape, limits.min, kind)])

    def quantiser(self, values):
        """A scale and a zero point: the last ones, or new ones that cut a little off."""
        if self.quantisers and self.random() < 0.4 and is_decided(values, self.quantisers[-1][0]):
            return self.quantisers[-1]
        for _ in range(20):
            scale = np.float32((np.abs(values).max() + 0.1) / self.uniform(60, 200))
            if is_decided(values, scale):
                self.quantisers.append((scale, self.zero_point(self.choice([np.int8, np.uint8]))))
                return self.quantisers[-1]
        raise steps.Unfit

    def quantise(self, x):
        quantiser = self.quantiser(x.array)
        return self.add("QuantizeLinear", x, *quantiser, exact=False), *quantiser

    def requantise(self, x):
        return self.add("DequantizeLinear", *self.quantise(x))

    def stored_weights(self, shape, axis, kind=None):
        """Bytes, with one scale and zero point or with those for each place along the axis."""
        kind, each = kind or self.choice([np.int8, np.uint8]), self.choice([(), (shape[axis],)])
        stored = self.numbers.integers(np.iinfo(kind).min, np.iinfo(kind).max + 1, shape).astype(kind)
        scales = self.numbers.uniform(0.5, 1.5, each) / 100 / np.sqrt(np.prod(shape) / shape[axis])
        return stored, np.asarray(scales, "f"), self.zero_point(kind, each)

    def weights(self, shape, axis=None):
        axis = self.choice([0, 0, 0, 1]) if axis is None else axis
        return self.add("DequantizeLinear", *self.stored_weights(shape, axis), axis=axis)


def conv(g, x):
    return steps.conv(g, g.requantise(x))


def product(g, x):
    x, columns = g.requantise(x), g.choice(CHANNELS)
    if x.rank == 2 and g.random() < 0.7:
        return g.add("Gemm", x, g.weights([columns, x.shape[1]], 0), g.eighths([columns]), transB=1)
    return g.add("MatMul", x, g.weights([x.shape[-1], columns], 1))


def siblings(g, x):
    """Each has a quantiser of its own, as in the exports for TensorRT."""
    require(x.rank == 4)
    a, b = (g.add("Conv", g.requantise(x), g.weights([g.choice(CHANNELS), x.shape[1], 1, 1], 0)) for _ in range(2))
    return g.add("Concat", a, steps.activate(g, b), axis=1)


def integer_conv(g, x):
    """ONNX Runtime's kernels saturate with signed weights."""
    attributes, (stored, scale, zero) = steps.window(g, x), g.quantise(x)
    require(zero.dtype == np.uint8)
    weights, scales, zeros = g.stored_weights(
        [g.choice(CHANNELS), x.shape[1], *attributes["kernel_shape"]], 0, np.uint8
    )
    sums = g.add("ConvInteger", stored, weights, zero, zeros.flat[0], **attributes)
    return g.add("Mul", g.add("Cast", sums, to=steps.TensorProto.FLOAT), scale * scales.flat[0])


def on_bytes(g, x):
    """As in QOperator files, where moves and pools have no dequantiser before them."""
    stored, *quantiser = g.quantise(x)
    if g.random() < 0.4:
        moved = g.add("MaxPool", stored, **steps.window(g, x))
    else:
        moved = g.choice([steps.transpose, steps.reshape, steps.slice_, steps.repeat, steps.gather])(g, stored)
    return g.add("DequantizeLinear", moved, *quantiser)


def bound(g, x):
    if g.random() < 0.5:
        return g.add("Relu", x)
    return g.add("Clip", x, *np.sort(g.eighths([2])))


def residual(g, x):
    return g.add(g.choice(["Add", "Add", "Mul"]), g.requantise(x), g.requantise(steps.activate(g, x)))


def pad_with_zeros(g, x):
    return g.add("Pad", x, [g.choice([0, 0, 1]) for _ in 2 * x.shape])


LAYERS = [conv, conv, conv, product, siblings, integer_conv]
BETWEEN_LAYERS = [on_bytes, on_bytes, bound, residual, pad_with_zeros]
