#!/usr/bin/env python3
"""Fits a table in codegen/cost.c to the rows that tile-sweep printed: fit_cost.py TILES.csv

It also says how far the chosen tiles are from the fastest ones, before and after, and on layers left out of the fit.
"""

import sys

import numpy as np
from scipy.optimize import least_squares

DISPATCH_US = 2

rows = np.loadtxt(sys.argv[1], delimiter=",", dtype=str)
layers = np.unique(rows[:, 0], return_inverse=True)[1]
numbers = rows[:, 3:].astype(float)
repeats, measured, old_costs, subgroups, waves, counts = *numbers[:, :5].T, numbers[:, 5:]
members = [np.flatnonzero(layers == layer) for layer in range(layers.max() + 1)]
fastest = np.array([measured[tiles].min() for tiles in members])


def predict(logarithms):
    throughput, latency = np.exp(logarithms).reshape(2, -1)
    return DISPATCH_US + np.hypot(subgroups * (counts @ throughput), waves * (counts @ latency))


def fit(used):
    """What matters is the order of a layer's good tiles, so slow tiles and a layer's common error count for little."""
    weights = (fastest[layers] / measured) ** 1.5

    def errors(logarithms):
        error = np.log(predict(logarithms) / measured)
        common = np.bincount(layers, error * weights**2) / np.bincount(layers, weights**2)
        return ((error - 0.85 * common[layers]) * weights)[used]

    start = np.log(np.repeat([0.004, 0.04], counts.shape[1]))
    return least_squares(errors, start, bounds=(np.log(1e-4), 2), loss="soft_l1", f_scale=0.1, max_nfev=40).x


def report(name, costs):
    ratios = np.array([measured[tiles[costs[tiles].argmin()]] for tiles in members]) / fastest
    mean = np.average(ratios, weights=fastest * repeats[[tiles[0] for tiles in members]])
    print(f"{name}: {mean:.3f} times the fastest tiles in all, and at worst {ratios.max():.2f}")


even = layers % 2 == 0
terms = fit(slice(None))
report("before", old_costs)
report("after", predict(terms))
report("left out", np.where(even, predict(fit(~even)), predict(fit(even))))
for throughput, latency in np.exp(terms).reshape(2, -1).T:
    print(f"{{{throughput:.3g}, {latency:.3g}}},")
