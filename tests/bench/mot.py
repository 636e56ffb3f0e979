#!/usr/bin/env python3
"""Scores xputrack on sequences in MOTChallenge's format: mot.py SEQUENCE_FOLDER...

Each folder has det/det.txt. One that also has gt/gt.txt is scored by the CLEAR and identity metrics, at an IoU of
0.5. The digest is of all the tracked boxes and ids, to compare two builds on sequences with no ground truth.
"""

import hashlib
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import gi
import numpy as np
from scipy.optimize import linear_sum_assignment

gi.require_versions({"Gst": "1.0", "GstAnalytics": "1.0"})
from gi.repository import GLib, Gst, GstAnalytics  # noqa: E402

RATE = 25


def track(detections):
    """Gives each frame's boxes by id."""
    with tempfile.NamedTemporaryFile("r") as output:
        pipeline = Gst.parse_launch(
            f"appsrc name=source format=time caps=video/x-raw,format=GRAY8,width=1920,height=1080,framerate={RATE}/1"
            f" ! xputrack ! xpujson location={output.name} ! fakesink"
        )
        source = pipeline.get_by_name("source")
        pipeline.set_state(Gst.State.PLAYING)
        for number in range(1, int(detections[:, 0].max()) + 1):
            frame = Gst.Buffer.new_wrapped(b"0")
            frame.pts = number * Gst.SECOND // RATE
            meta = GstAnalytics.buffer_add_analytics_relation_meta(frame)
            for row in detections[detections[:, 0] == number]:
                meta.add_od_mtd(GLib.quark_from_string("person"), *(round(x) for x in row[2:6]), row[6])
            source.emit("push-buffer", frame)
        source.emit("end-of-stream")
        pipeline.get_bus().timed_pop_filtered(Gst.CLOCK_TIME_NONE, Gst.MessageType.EOS | Gst.MessageType.ERROR)
        pipeline.set_state(Gst.State.NULL)
        lines = map(json.loads, output)
        return [{item["track"]: item["box"] for item in line["objects"] if "track" in item} for line in lines]


def overlap(a, b):
    width, height = (max(min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i]), 0) for i in (0, 1))
    return width * height / (a[2] * a[3] + b[2] * b[3] - width * height)


def best_pairs(gains):
    rows, columns = sorted({row for row, _ in gains}), sorted({column for _, column in gains})
    table = np.array([[gains.get((row, column), 0) for column in columns] for row in rows], ndmin=2)
    chosen = zip(*linear_sum_assignment(table, maximize=True), strict=True)
    return {rows[row]: columns[column] for row, column in chosen if table[row, column]}


def score(frames, truth):
    together, latest, before, hits, switches = Counter(), {}, {}, 0, 0
    for number, found in enumerate(frames, 1):
        people = {row[1]: row[2:6] for row in truth[truth[:, 0] == number]}
        near = {(p, t): iou for p in people for t in found if (iou := overlap(people[p], found[t])) >= 0.5}
        together.update(near.keys())
        before = best_pairs({(p, t): iou + 1000 * (before.get(p) == t) for (p, t), iou in near.items()})
        switches += sum(latest.get(p, t) != t for p, t in before.items())
        hits += len(before)
        latest |= before
    n_found = sum(map(len, frames))
    mota = 1 - (len(truth) + n_found - 2 * hits + switches) / len(truth)
    idf1 = 2 * sum(together[pair] for pair in best_pairs(together).items()) / (len(truth) + n_found)
    return f"MOTA {100 * mota:.1f}  IDF1 {100 * idf1:.1f}  id switches {switches}"


def main():
    Gst.init(None)
    for folder in map(Path, sys.argv[1:]):
        frames = track(np.loadtxt(folder / "det" / "det.txt", delimiter=","))
        truth = folder / "gt" / "gt.txt"
        scores = score(frames, np.loadtxt(truth, delimiter=",")) if truth.exists() else ""
        print(f"{folder.name:16} {hashlib.sha256(repr(frames).encode()).hexdigest()[:8]}  {scores}")


if __name__ == "__main__":
    main()
