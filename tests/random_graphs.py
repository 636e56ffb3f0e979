"""Seeded random small ONNX graphs.

A graph grows by one step at a time, and ONNX Runtime computes each step at once. That gives the shapes for the
next step, and weeds out the steps that are not valid.
"""

import random
from dataclasses import dataclass

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidGraph, RuntimeException

OPSET = 18  # From 19 on, ONNX Runtime 1.21 miscounts uneven padding in AveragePool.
CHANNELS = 1, 2, 3, 4, 5, 7, 8, 9, 12, 16, 17, 24
MAX_ELEMENTS, MAX_VALUE = 12000, 200
END = 2**63 - 1


class Unfit(Exception):
    """The step does not suit the value that it was given."""


@dataclass
class Value:
    name: str
    array: np.ndarray
    exact: bool = False  # no rounding went into it, so comparing or sorting it has one right answer
    counted: bool = False  # its shape depends on the data

    @property
    def shape(self):
        return self.array.shape

    @property
    def rank(self):
        return self.array.ndim


def require(condition):
    if not condition:
        raise Unfit


def make_model(nodes, inputs, outputs, constants):
    described = [
        helper.make_tensor_value_info(x.name, helper.np_dtype_to_tensor_dtype(x.array.dtype), x.shape) for x in inputs
    ]
    graph = helper.make_graph(nodes, "random", described, [helper.make_empty_tensor_value_info(y) for y in outputs])
    graph.initializer.extend(constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=9)


def evaluate(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {x.name: x.array for x in inputs})


class Graph(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.prefix, self.numbers, self.n_names = f"g{seed}_", np.random.default_rng(seed), 0
        self.nodes, self.inputs, self.constants = [], [], []
        shape = [self.randint(1, 2), self.choice(CHANNELS), self.randint(1, 9), self.randint(1, 11)]
        self.values = [self.input(shape)]
        length = self.randint(3, 9)
        while len(self.values) <= length:
            self.try_step()
        self.outputs = [self.values[-1], *self.sample(self.values[1:-1], self.randint(0, 2))]

    def try_step(self):
        x = self.choice(self.values[-2:])
        sizes = len(self.nodes), len(self.inputs), len(self.constants)
        try:
            y = self.step(x)
            require(0 < y.array.size <= MAX_ELEMENTS and 0 < y.rank <= 5 and np.abs(y.array).max() < MAX_VALUE)
            self.values.append(y)
        except Unfit:
            del self.nodes[sizes[0] :], self.inputs[sizes[1] :], self.constants[sizes[2] :]

    def step(self, x):
        return self.choice(ANY_SHAPE if x.counted else ANY_SHAPE + FIXED_SHAPE)(self, x)

    def name(self):
        self.n_names += 1
        return f"{self.prefix}{self.n_names}"

    def eighths(self, shape):
        return np.asarray(self.numbers.integers(-16, 17, shape) / 8, "f")

    def input(self, shape):
        self.inputs.append(Value(self.name(), self.eighths(shape), exact=True))
        return self.inputs[-1]

    def weights(self, shape):
        return (self.numbers.normal(size=shape) / np.sqrt(np.prod(shape[1:]))).astype("f")

    def operand(self, shape):
        """An earlier value of this shape, a new input or a constant."""
        earlier = [x for x in self.values if x.shape == tuple(shape) and not x.counted]
        if earlier and self.random() < 0.7:
            return self.choice(earlier)
        return self.input(shape) if self.random() < 0.5 else self.eighths(shape)

    def axis(self, x):
        return self.randrange(-x.rank, x.rank)

    def axes(self, x):
        return self.sample(range(x.rank), self.randint(1, x.rank))

    def add(self, operator, *operands, exact=True, counted=False, n_outputs=1, **attributes):
        """An operand is a Value, None, or a constant."""
        values = list({x.name: x for x in operands if isinstance(x, Value)}.values())
        names, constants = [], []
        for x in operands:
            if x is not None and not isinstance(x, Value):
                constants.append(numpy_helper.from_array(np.asarray(x), self.name()))
            names.append("" if x is None else x.name if isinstance(x, Value) else constants[-1].name)
        node = helper.make_node(operator, names, [self.name() for _ in range(n_outputs)], **attributes)
        try:
            arrays = evaluate(make_model([node], values, node.output, constants), values)
        except (Fail, InvalidArgument, InvalidGraph, RuntimeException) as error:
            raise Unfit from error
        require(all(array.size for array in arrays))
        self.nodes.append(node)
        self.constants += constants
        exact, counted = exact and all(x.exact for x in values), counted or any(x.counted for x in values)
        results = [Value(name, array, exact, counted) for name, array in zip(node.output, arrays, strict=True)]
        return results if n_outputs > 1 else results[0]


def activate(g, x):
    name = g.choice(["Relu", "Abs", "Neg", "Sigmoid", "Tanh", "LeakyRelu", "Erf", "Sin", "Atan"])
    y = g.add(name, x, exact=name in ("Relu", "Abs", "Neg"))
    return g.add("Mul", x, y, exact=False) if g.random() < 0.3 else y


def broadcast(g, x):
    other = g.operand([size if g.random() < 0.6 else 1 for size in x.shape[g.randint(0, x.rank) :]])
    name = g.choice(["Add", "Sub", "Mul", "Min", "Max"])
    return g.add(name, *g.sample([x, other], 2), exact=name != "Mul")


def combine(g, x):
    return g.add(g.choice(["Add", "Max", "Sub"]), x, g.choice(g.values))


def choose(g, x):
    require(x.exact)
    condition = g.add(g.choice(["Less", "GreaterOrEqual", "Equal"]), x, g.eighths([]))
    return g.add("Where", condition, g.operand(x.shape), x)


def transpose(g, x):
    return g.add("Transpose", x, perm=g.sample(range(x.rank), x.rank))


def reshape(g, x):
    if g.random() < 0.3:
        return g.add("Flatten", x, axis=g.axis(x)) if g.random() < 0.5 else g.add("Unsqueeze", x, [g.axis(x)])
    kept = g.randrange(x.rank)
    rest = int(np.prod(x.shape[kept:]))
    tail = g.sample([g.choice([d for d in range(1, rest + 1) if rest % d == 0]), -1], 2)
    if kept and g.random() < 0.5:
        shape = g.add("Concat", g.add("Slice", g.add("Shape", x), [0], [kept]), tail, axis=0)
        return g.add("Reshape", x, shape)
    return g.add("Reshape", x, [0] * kept + tail)


def slice_(g, x):
    axes = g.axes(x)[:2]
    starts, ends = ([g.choice([g.randint(-6, 6), limit]) for _ in axes] for limit in (0, END))
    steps = [g.choice([1, 1, 2, 3]) for _ in axes]
    if g.random() < 0.25:
        starts, ends, steps = ends, [-END if start == 0 else start for start in starts], [-step for step in steps]
    return g.add("Slice", x, starts, ends, axes, steps)


def concat(g, x):
    axis = 1 if x.rank > 1 and g.random() < 0.5 else g.axis(x)
    pieces = [x]
    for _ in range(g.randint(1, 3)):
        shape = list(x.shape)
        shape[axis] = g.choice([shape[axis], g.choice(CHANNELS)])
        pieces.append(g.choice([x, activate(g, x)]) if g.random() < 0.3 else g.operand(shape))
    return g.add("Concat", *g.sample(pieces, len(pieces)), axis=axis)


def split(g, x):
    axis = g.axis(x)
    first = g.randint(0, x.shape[axis])
    a, b = g.add("Split", x, [first, x.shape[axis] - first], axis=axis, n_outputs=2)
    return g.add("Concat", *g.sample([a, b, activate(g, b)], 3), axis=axis)


def pad(g, x):
    mode = "constant" if x.counted else g.choice(["constant", "constant", "reflect", "edge"])
    most = [min(2, size - 1) if mode == "reflect" else 2 for size in x.shape] * 2
    pads = [g.choice([0, 0, g.randint(-(mode == "constant"), high)]) for high in most]
    require(all(size + min(pads[i], 0) + min(pads[i + x.rank], 0) > 0 for i, size in enumerate(x.shape)))
    return g.add("Pad", x, pads, g.eighths([]), mode=mode)


def repeat(g, x):
    if g.random() < 0.5:
        return g.add("Tile", x, [g.choice([1, 1, 2]) for _ in x.shape])
    return g.add("Expand", x, [g.randint(1, 3) if size == 1 else 1 for size in (1, *x.shape)])


def gather(g, x):
    axis = g.axis(x)
    size = x.shape[axis]
    if g.random() < 0.5:
        return g.add("Gather", x, g.numbers.integers(-size, size, g.choice([[], [3], [2, 2]])), axis=axis)
    return g.add("GatherElements", x, g.numbers.integers(-size, size, [g.randint(1, d) for d in x.shape]), axis=axis)


def scatter(g, x):
    reduction, depth = g.choice(["none", "add", "max", "min"]), g.randint(1, x.rank)
    places = np.stack([g.numbers.integers(0, size, 5) for size in x.shape[:depth]], axis=1)
    places = g.numbers.permutation(np.unique(places, axis=0)) if reduction == "none" else places
    return g.add("ScatterND", x, places, g.operand([len(places), *x.shape[depth:]]), reduction=reduction)


def reduce(g, x):
    name = g.choice(["ReduceSum", "ReduceMax", "ReduceMin", "ReduceMean", "ReduceL2"])
    y = g.add(name, x, g.axes(x)[:2], keepdims=g.randint(0, 1), exact=name in ("ReduceMax", "ReduceMin"))
    return g.add("Sub", x, y) if y.rank == x.rank and g.random() < 0.5 else y


def along_axis(g, x):
    if g.random() < 0.5:
        return g.add(g.choice(["Softmax", "LogSoftmax"]), x, axis=g.axis(x), exact=False)
    return g.add("CumSum", x, np.int64(g.axis(x)), exclusive=g.randint(0, 1), reverse=g.randint(0, 1))


def top_k(g, x):
    require(x.exact)
    axis = g.axis(x)
    k = [g.randint(1, x.shape[axis])]
    values, order = g.add("TopK", x, k, axis=axis, largest=g.randint(0, 1), n_outputs=2)
    return g.add("Add", values, g.add("Cast", order, to=TensorProto.FLOAT))


def select(g, x):
    require(x.exact and not x.counted and x.array.size < 1000)
    if g.random() < 0.5:
        found = g.add("NonZero", g.add("Greater", x, g.eighths([])), counted=True)
        return g.add("GatherND", g.input([*x.shape, g.randint(1, 3)]), g.add("Transpose", found))
    axis = g.randrange(x.rank)
    return g.add("Compress", x, g.add("Greater", g.input([x.shape[axis]]), g.eighths([])), axis=axis, counted=True)


def window(g, x):
    require(3 <= x.rank <= 5)
    kernel = [g.randint(1, 3) for _ in x.shape[2:]]
    pads = [g.randrange(size) for size in kernel * 2]
    require(all(size + pads[i] + pads[i + len(kernel)] >= kernel[i] for i, size in enumerate(x.shape[2:])))
    return {"kernel_shape": kernel, "strides": [g.choice([1, 1, 2]) for _ in kernel], "pads": pads}


def conv(g, x):
    attributes, channels = window(g, x), x.shape[1]
    groups = g.choice([1, 1, channels, g.choice([d for d in range(1, channels + 1) if channels % d == 0])])
    depth = g.choice(CHANNELS) if groups == 1 else g.randint(1, 3)
    name, shape = g.choice(
        3 * [("Conv", [groups * depth, channels // groups])] + [("ConvTranspose", [channels, depth])]
    )
    weights, bias = g.weights(shape + attributes["kernel_shape"]), g.choice([None, g.eighths([groups * depth])])
    return g.add(name, x, weights, bias, group=groups, exact=False, **attributes)


def pool(g, x):
    if g.random() < 0.5:
        return g.add("AveragePool", x, count_include_pad=g.randint(0, 1), exact=False, **window(g, x))
    y, places = g.add("MaxPool", x, n_outputs=2, **window(g, x))
    if not x.exact or g.random() < 0.7:
        return y
    return g.add("Add", y, g.add("Cast", g.add("Mod", places, np.int64(31)), to=TensorProto.FLOAT))


def product(g, x):
    columns = g.choice(CHANNELS)
    if x.rank >= 2 and g.random() < 0.3:
        equation = g.choice(["...ik,...jk->...ij", "...ki,...kj->...ji", "...ij,...ij->...i"])
        return g.add("Einsum", x, g.add("Tanh", x), equation=equation, exact=False)
    stack = x.shape[g.randint(0, max(x.rank - 2, 0)) : -2]
    return g.add("MatMul", x, g.operand([*stack, x.shape[-1], columns]), exact=False)


def resize(g, x):
    require(x.rank == 4)
    mode, sizes = g.choice(["nearest", "linear", "cubic"]), [*x.shape[:2], g.randint(1, 14), g.randint(1, 14)]
    return g.add("Resize", x, None, None, sizes, mode=mode, exact=mode == "nearest")


def shuffle(g, x):
    if g.random() < 0.5:
        return g.add("SpaceToDepth", x, blocksize=2)
    return g.add("DepthToSpace", x, blocksize=2, mode=g.choice(["DCR", "CRD"]))


def normalise(g, x):
    require(x.rank >= 3)
    name = g.choice(["LayerNormalization", "InstanceNormalization", "BatchNormalization"])
    size = x.shape[-1 if name == "LayerNormalization" else 1]
    statistics = [g.eighths([size]), np.abs(g.eighths([size]))] if name == "BatchNormalization" else []
    return g.add(name, x, g.eighths([size]), g.eighths([size]), *statistics, epsilon=0.5, exact=False)


# Listing a step twice makes it twice as likely.
ANY_SHAPE = [activate, broadcast, combine, choose, transpose, reshape, slice_, concat, concat, pad, repeat, gather]
ANY_SHAPE += [scatter, reduce, along_axis, top_k]
FIXED_SHAPE = [conv, conv, conv, conv, pool, pool, product, resize, shuffle, normalise, split, select, select]
