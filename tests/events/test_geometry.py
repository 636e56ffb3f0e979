"""Events agree with Shapely, on random paths through concave polygons: test_geometry.py [ROUNDS]"""

import sys
from collections import Counter

import feeding
import numpy as np
import support
from shapely import LineString, Point, Polygon

ROUNDS = int(sys.argv.pop(1)) if sys.argv[1:] and sys.argv[1].isdigit() else 1
WIDTH, HEIGHT, BOX, TRACKS, FRAMES = 640, 360, 60, 12, 60
SIZE = np.array([WIDTH, HEIGHT])


def make_star(random):
    while True:
        angles = np.sort(random.uniform(0, 2 * np.pi, random.integers(5, 14)))
        radii = random.uniform(0.03, 0.4, (len(angles), 1))
        points = random.uniform(0.4, 0.6, 2) + radii * np.stack([np.cos(angles), np.sin(angles)], 1)
        if Polygon(points).is_valid and Polygon(points).area < 0.9 * Polygon(points).convex_hull.area:
            return points


def make_paths(random):
    """By frame and track. They tremble, walk and jump."""
    steps = random.normal(size=(FRAMES, TRACKS, 2)) * random.choice([3, 25, 150], (FRAMES, TRACKS, 1))
    low, span = np.array([BOX // 2, BOX]), SIZE - [BOX, BOX + 1]
    folded = np.abs((random.uniform(0, span, (TRACKS, 2)) + steps.cumsum(0) + span) % (2 * span) - span)
    return (low + folded).astype(int)


def visits(zone, path, margin):
    is_inside = False
    for frame, point in enumerate(map(Point, path)):
        if zone.distance(point) > margin if is_inside else zone.contains(point):
            is_inside = not is_inside
            yield frame, "zone-enter" if is_inside else "zone-exit", ""
    if is_inside:
        yield FRAMES - 1, "zone-exit", ""


def crossings(line, path, margin):
    def side(point):  # The picture's y points down, so a turn that Shapely calls anticlockwise is to the right.
        return "right" if Polygon([*line.coords, point]).exterior.is_ccw else "left"

    crossed, was_clear = None, False
    for frame, point in enumerate(path):
        if frame and line.intersects(LineString(path[frame - 1 : frame + 1])):
            crossed = side(point) if crossed in (None, side(point)) else None
        is_clear = line.distance(Point(point)) >= margin
        was_clear |= is_clear
        if crossed and (is_clear or (was_clear and frame == FRAMES - 1)):
            yield frame, "line-cross", crossed
            crossed = None


class GeometryTest(feeding.TestCase):
    def check(self, seed, margin):
        random = np.random.default_rng(seed)
        regions = {f"zone z{i}": make_star(random) for i in range(4)}
        regions |= {f"line l{i}": random.uniform(0, 1, (2, 2)) for i in range(3)}
        paths = make_paths(random)
        text = "".join(f"[{name}]\npoints={';'.join(f'{x},{y}' for x, y in at)}\n" for name, at in regions.items())
        self.start(text, WIDTH, HEIGHT, f"margin={margin}", pixels="GRAY8")
        for places in paths:
            order = random.permutation(TRACKS)
            boxes = {int(track): (*places[track] - [BOX // 2, BOX], BOX, BOX) for track in order}
            self.push(feeding.make_frame([0], boxes))
        lines = self.finish()

        expected = []
        for title, points in regions.items():
            kind, name = title.split()
            shape, follow = (Polygon, visits) if kind == "zone" else (LineString, crossings)
            for track in range(TRACKS):
                expected += [(name, track, *it) for it in follow(shape(points * SIZE), paths[:, track], margin * BOX)]
        seen, counts = [], Counter()
        for line in lines:
            name, direction = line.get("zone") or line["line"], line.get("direction", "")
            seen.append((name, line["objects"][0]["track"], line["frame"], line["event"], direction))
            counts[name, direction] += -1 if line["event"] == "zone-exit" else 1
            self.assertEqual(line["count"], counts[name, direction])
        self.assertEqual(sorted(seen), sorted(expected))
        self.assertEqual([message["event"] for message in self.messages], [line["event"] for line in lines])
        return len(lines)

    def test_events_agree(self):
        count = sum(self.check(2 * seed + i, margin) for seed in range(ROUNDS) for i, margin in enumerate([0, 0.15]))
        print(f"{count} events agree")
        self.assertGreater(count, 400 * ROUNDS)

    def test_neighbours_share_no_object_and_leave_none_out(self):
        self.start("[zone a]\npoints=0,0;1,0;1,1\n[zone b]\npoints=0,0;1,1;0,1\n", 300, 300, pixels="GRAY8")
        self.push(feeding.make_frame([0], {i: (10 * i - 5, 10 * i - 10, 10, 10) for i in range(1, 30)}))
        entered = [line["objects"][0]["track"] for line in self.finish() if line["event"] == "zone-enter"]
        self.assertEqual(entered, list(range(1, 30)))


if __name__ == "__main__":
    support.main()
