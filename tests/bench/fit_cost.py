#!/usr/bin/env python3
"""Fits a table in codegen/cost.c to the rows that tile-sweep printed: fit_cost.py TILES.csv

It also says how far the chosen tiles are from the fastest ones, before and after, and on layers left out of the fit.
"""

import sys

import numpy as np
from scipy.optimize import minimize

DISPATCH_US = 2.7
SOFTNESS = 0.04  # of the choice among tiles whose costs differ by this part
WEIGHT_OF_TIMES = 0.5
PULL = 0.0003  # towards usual values, so that no term vanishes because another stands in for it on these layers

rows = np.loadtxt(sys.argv[1], delimiter=",", dtype=str)
layers = np.unique(rows[:, 0], return_inverse=True)[1]
numbers = rows[:, 3:].astype(float)
repeats, measured, old_costs, subgroups, waves, counts = *numbers[:, :5].T, numbers[:, 5:]
in_registers = np.array([tile.startswith(("stream", "strips")) for tile in rows[:, 2]])[:, None]
if in_registers.any() and not in_registers.all():  # as for bytes. The table of the staged kinds comes first.
    counts = np.hstack([counts * ~in_registers, counts * in_registers])
members = [np.flatnonzero(layers == layer) for layer in range(layers.max() + 1)]
fastest = np.array([measured[tiles].min() for tiles in members])
shares = fastest * repeats[[tiles[0] for tiles in members]]
models = np.unique([rows[tiles[0], 0].split(":")[0] for tiles in members], return_inverse=True)[1]
shares /= np.bincount(models, shares)[models]  # Each model counts the same.


def predict(logarithms):
    throughput, latency = np.exp(logarithms).reshape(2, -1)
    return DISPATCH_US + np.hypot(subgroups * (counts @ throughput), waves * (counts @ latency))


def fit(used):
    """What matters is the time of the tile that gets chosen. The times themselves only keep the terms sensible."""

    def loss(logarithms):
        costs = predict(logarithms)
        chances = (costs / fastest[layers]) ** (-1 / SOFTNESS)
        regrets = np.bincount(layers, chances * np.log(measured / fastest[layers])) / np.bincount(layers, chances)
        errors = np.bincount(layers, np.hypot(np.log(costs / measured), 0.1)) / np.bincount(layers)
        drift = np.sum((logarithms - start) ** 2)
        return np.average(regrets + WEIGHT_OF_TIMES * errors, weights=used * shares) + PULL * drift

    start = np.log(np.repeat([0.002, 0.02], counts.shape[1]))
    return minimize(loss, start, bounds=[(np.log(1e-4), 2)] * len(start)).x


def report(name, costs):
    ratios = np.array([measured[tiles[costs[tiles].argmin()]] for tiles in members]) / fastest
    print(f"{name}: {np.average(ratios, weights=shares):.3f} times the fastest tiles, and at worst {ratios.max():.2f}")


even = np.arange(len(members)) % 2 == 0
terms = fit(True)
report("before", old_costs)
report("after", predict(terms))
report("left out", np.where(even[layers], predict(fit(~even)), predict(fit(even))))
for throughput, latency in np.exp(terms).reshape(2, -1).T:
    print(f"{{{throughput:.3g}, {latency:.3g}}},")
