#!/usr/bin/env python3
"""Fits a table in codegen/cost-terms.c to the rows that tile-sweep printed: fit_cost.py TILES.csv

It also says how far the chosen tiles are from the fastest ones, before and after, and on layers left out of the fit.
"""

import sys

import numpy as np
from scipy.optimize import minimize

DISPATCH_US = 2.7
SOFTNESS = 0.05  # of the choice among tiles whose costs differ by this part
WEIGHT_OF_TIMES = 1
PULL = 0.0002  # towards usual values, so that no term vanishes because another stands in for it on these layers
FOLDS = 4

rows = np.loadtxt(sys.argv[1], delimiter=",", dtype=str)
layers = np.unique(rows[:, 0], return_inverse=True)[1]
numbers = rows[:, 3:].astype(float)
repeats, measured, old_costs, subgroups, waves, unit_bytes, _registers, counts = *numbers[:, :7].T, numbers[:, 7:]
in_registers = np.array([tile.startswith(("stream", "strips")) for tile in rows[:, 2]])[:, None]
if in_registers.any() and not in_registers.all():  # The table of the staged kinds comes first.
    counts = np.hstack([counts * ~in_registers, counts * in_registers])
members = [np.flatnonzero(layers == layer) for layer in range(layers.max() + 1)]
fastest = np.array([measured[tiles].min() for tiles in members])
shares = fastest * repeats[[tiles[0] for tiles in members]]
models = np.unique([rows[tiles[0], 0].split(":")[0] for tiles in members], return_inverse=True)[1]
shares /= np.bincount(models, shares)[models]  # Each model counts the same.

# What bounds a kernel: throughput, latency and memory. Each is a sum of its columns, times their terms.
bounds = [subgroups[:, None] * counts, waves[:, None] * counts, unit_bytes[:, None]]
edges = np.cumsum([bound.shape[1] for bound in bounds])[:-1]
start = np.log(np.repeat([0.002, 0.02, 3e-5], [bound.shape[1] for bound in bounds]))


def times_of_bounds(logarithms):
    return np.array([bound @ terms for bound, terms in zip(bounds, np.split(np.exp(logarithms), edges), strict=True)])


def predict(logarithms):
    return DISPATCH_US + np.linalg.norm(times_of_bounds(logarithms), axis=0)


def fit(used):
    """What matters is the time of the tile that gets chosen. The times themselves only keep the terms sensible."""
    weights = (used * shares / np.sum(used * shares))[layers]
    losses, error_weights = np.log(measured / fastest[layers]), WEIGHT_OF_TIMES / np.bincount(layers)[layers]

    def loss_and_gradient(logarithms):
        costs = predict(logarithms)
        chances = (costs / fastest[layers]) ** (-1 / SOFTNESS)
        chances /= np.bincount(layers, chances)[layers]
        errors = np.log(costs / measured)
        loss = weights @ (chances * losses + error_weights * np.hypot(errors, 0.1))
        regrets = losses - np.bincount(layers, chances * losses)[layers]
        by_cost = weights * (error_weights * errors / np.hypot(errors, 0.1) - chances * regrets / SOFTNESS) / costs
        by_time = by_cost * times_of_bounds(logarithms) / (costs - DISPATCH_US)
        gradient = np.concatenate([slopes @ bound for slopes, bound in zip(by_time, bounds, strict=True)])
        drift = logarithms - start
        return loss + PULL * drift @ drift, gradient * np.exp(logarithms) + 2 * PULL * drift

    return minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B").x


def report(name, costs):
    ratios = np.array([measured[tiles[costs[tiles].argmin()]] for tiles in members]) / fastest
    print(f"{name}: {np.average(ratios, weights=shares):.3f} times the fastest tiles, and at worst {ratios.max():.2f}")


folds = np.arange(len(members)) % FOLDS
terms = fit(True)
report("before", old_costs)
report("after", predict(terms))
report("left out", np.choose(folds[layers], [predict(fit(folds != fold)) for fold in range(FOLDS)]))
throughputs, latencies, memory = np.split(np.exp(terms), edges)
for throughput, latency in zip(throughputs, latencies, strict=True):
    print(f"{{{throughput:.3g}, {latency:.3g}}},")
if unit_bytes.any():
    print(f"{memory[0]:.3g} for a unit's byte")
