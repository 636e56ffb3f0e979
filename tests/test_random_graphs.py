"""Random small graphs against ONNX Runtime. XPU_TEST_SEEDS=FIRST:END chooses other graphs, or more."""

import os

import fork_server
import numpy as np
import support
from random_graphs import Graph, evaluate, make_model

SEEDS = range(*map(int, os.environ.get("XPU_TEST_SEEDS", "0:40").split(":")))
GRAPHS_IN_A_MODEL = 10  # which saves starting the device for each


class RandomGraphTest(support.TestCase):
    def compare(self, graphs, precision, tolerance):
        nodes, inputs, outputs, constants = (
            [item for graph in graphs for item in getattr(graph, part)]
            for part in ("nodes", "inputs", "outputs", "constants")
        )
        model = make_model(nodes, inputs, [y.name for y in outputs], constants)
        got = dict(zip((y.name for y in outputs), self.infer(model, inputs, precision), strict=True))
        wanted = dict(zip(got, evaluate(model, inputs), strict=True))
        for graph in graphs:
            # A small result may be the difference of large terms.
            bound = tolerance * max(np.abs(value.array).max() for value in graph.values)
            for y in graph.outputs:
                steps = f"{y.name} of " + " ".join(node.op_type for node in graph.nodes)
                np.testing.assert_allclose(got[y.name], wanted[y.name], 0, bound, err_msg=steps, strict=True)

    def infer(self, model, inputs, precision):
        (self.folder / "m.onnx").write_bytes(model.SerializeToString())
        for i, x in enumerate(inputs):
            support.save_tensor(self.folder / f"input_{i}.pb", x.array)
        options = f"--precision={precision}", f"--input-dir={self.folder}", f"--output-dir={self.folder}"
        done = fork_server.run_tool("run", self.folder / "m.onnx", *options)
        self.assertEqual(done.returncode, 0, done.stderr)
        return [support.load_tensor(self.folder / f"output_{i}.pb") for i in range(len(model.graph.output))]

    def check(self, seeds, precision, tolerance, make=Graph):
        for first in range(0, len(seeds), GRAPHS_IN_A_MODEL):
            some = seeds[first : first + GRAPHS_IN_A_MODEL]
            with self.subTest(seeds=some):
                self.compare([make(seed) for seed in some], precision, tolerance)

    def test_fp32(self):
        self.check(SEEDS, "fp32", 1e-4)

    def test_fp16(self):
        self.check(SEEDS[: len(SEEDS) // 4], "fp16", 2e-2)


if __name__ == "__main__":
    support.main()
