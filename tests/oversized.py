"""Small files that ask for more than each limit, for test_limits.py and bench/refusals.py."""

import os
import resource
import subprocess

import numpy as np
import onnx
import support
from onnx import helper
from onnx.helper import make_node

MEMORY_CAP = 1 << 30
CASES = {}  # a function that writes the model -> what the refusal says


def refused_with(message):
    return lambda write: CASES.setdefault(write, message) and write


def run_capped(model, cap=MEMORY_CAP, **environment):
    """Runs it on one float, with no more address space than the cap."""
    support.save_tensor(model.parent / "input_0.pb", np.ones(1, "f"))
    return subprocess.run(
        ["gst-xpu-1.0", "run", model, f"--input-dir={model.parent}", f"--output-dir={model.parent}"],
        capture_output=True,
        text=True,
        timeout=600,
        # Each thread reserves address space that it never uses.
        env=os.environ | {"MALLOC_ARENA_MAX": "1", "LP_NUM_THREADS": "2"} | environment,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap)),
    )


def save(path, nodes, **constants):
    return support.save_model(path, nodes, [1], constants, opset=18)


def field(number, content):
    """A protobuf field that holds bytes."""
    length, rest = bytearray(), len(content)
    while rest > 127:
        length.append(rest & 127 | 128)
        rest >>= 7
    return bytes([number << 3 | 2, *length, rest]) + content


def chain(operator, count, *others, first="x", last="y", **attributes):
    names = [first, *(f"{last}{i}" for i in range(count - 1)), last]
    return [make_node(operator, [a, *others], [b], **attributes) for a, b in zip(names, names[1:], strict=False)]


def with_functions(path, bodies):
    """Calls F0. Each body goes from "a" to "b"."""
    model = onnx.load(save(path, [make_node("F0", ["x"], ["y"], domain="local")]))
    for i, body in enumerate(bodies):
        model.functions.append(helper.make_function("local", f"F{i}", ["a"], ["b"], body, model.opset_import))
    onnx.save(model, path)


def doubling(levels):
    return [chain(f"F{i + 1}", 2, first="a", last="b", domain="local") for i in range(levels)]


@refused_with("is larger than the limit of 2048 MiB")
def file_size(path):
    os.truncate(save(path, chain("Relu", 1)), (2 << 30) + 1)


@refused_with("is larger, with its external data, than the limit of 16 GiB")
def external_data_size(path):
    model = onnx.load(save(path, chain("Add", 1, "w"), w=np.ones(1, "f")))
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    os.truncate(path.parent / "weights", 16 << 30)


@refused_with("has so many parts that parsing it takes more than the limit of")
def empty_nodes(path):
    path.write_bytes(b"\x08\x08" + field(7, field(1, b"") * 5_000_000))


@refused_with("more than the limit of 100000 nodes")
def node_count(path):
    save(path, chain("Relu", 100_001))


@refused_with("more than the limit of 100000 nodes")
def functions_that_double(path):
    with_functions(path, [*doubling(40), chain("Relu", 1, first="a", last="b")])


@refused_with("beyond the limit of 500000 elementary operations")
def operation_count(path):
    with_functions(path, [*doubling(10), [make_node("Sum", ["a"] * 1000, ["b"])]])


@refused_with("nests deeper than the limit of 64")
def recursion(path):
    with_functions(path, [chain("F0", 1, first="a", last="b", domain="local")])


@refused_with("nests branches deeper than the limit of 64")
def nested_branches(path):
    graph = b""
    for _ in range(2000):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    path.write_bytes(save(path, chain("Relu", 1)).read_bytes() + field(7, graph))


@refused_with("more than 8 dimensions")
def rank(path):
    save(path, chain("Reshape", 1, "shape"), shape=[1] * 9)


@refused_with("over 536870912 elements")
def tensor_size(path):
    save(path, chain("Expand", 1, "shape"), shape=[1 << 15, (1 << 14) + 1])


@refused_with("over 536870912 elements")
def size_that_wraps_round(path):
    save(path, chain("Expand", 1, "shape"), shape=[1 << 32, 1 << 32])


@refused_with("constants beyond the limit of 512 MiB")
def one_large_constant(path):
    nodes = [make_node("Range", ["zero", "end", "one"], ["list"]), *chain("Gather", 1, "list")]
    save(path, nodes, zero=0, end=1 << 29, one=1)


def filled(shape):
    return [
        make_node("Constant", [], ["shape"], value_ints=shape),
        make_node("ConstantOfShape", ["shape"], ["zeros"]),
    ]


@refused_with("constants beyond the limit of")
def many_constants(path):
    save(path, [*filled([1 << 20]), *chain("Exp", 200, first="zeros", last="w"), *chain("Add", 1, "w")])


@refused_with("constants beyond the limit of 512 MiB")
def constants_that_decide_shapes(path):
    lists = [make_node("Range", ["zero", "end", "one"], [f"list{i}"]) for i in range(100)]
    save(path, [*lists, *chain("Relu", 1)], zero=0, end=1 << 20, one=1)


@refused_with("beyond the limit of 268 million steps")
def constant_product(path):
    save(path, [*filled([2000, 2000]), make_node("MatMul", ["zeros", "zeros"], ["w"]), *chain("Add", 1, "w")])


@refused_with("beyond the limit of 268 million steps")
def wide_average(path):
    pool = make_node("AveragePool", ["wide"], ["y"], kernel_shape=[1 << 14])
    save(path, [make_node("Expand", ["x", "shape"], ["wide"]), pool], shape=[1, 1, 1 << 20])


def transposed_places(path, shape, count):
    places = [make_node("Expand", ["x", "shape"], ["square"]), make_node("TopK", ["square", "k"], ["top", "places"])]
    save(path, [*places, *chain("Transpose", count, first="places")], shape=shape, k=shape[-1:])


@refused_with("million steps")
def long_way_back_to_a_count(path):
    transposed_places(path, [4, 4], 30_000)


@refused_with("million steps")
def way_back_through_many_axes(path):
    """With two axes, a chain of this length is within the limit."""
    transposed_places(path, [2, 1, 2, 1, 1, 2, 1, 2], 5_000)


@refused_with("copies of the weights beyond the limit of")
def weights_used_again_and_again(path):
    nodes = [*filled([1024, 1024]), make_node("Exp", ["zeros"], ["w"]), make_node("Expand", ["x", "wide"], ["row"])]
    save(path, [*nodes, *chain("MatMul", 150, "w", first="row")], wide=[1, 1024])
