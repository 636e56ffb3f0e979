"""The pictures that xpuevents writes, and those that it must not."""

import re
import shutil
from pathlib import Path

import feeding
import numpy as np
import support
from feeding import Gst, make_frame
from PIL import Image

WIDTH, HEIGHT = 160, 120
ALL = "[zone all]\npoints=0,0;1,0;1,1;0,1\n"
RAMPS = np.dstack([*np.meshgrid(np.arange(WIDTH) * 1.5, np.arange(HEIGHT) * 2), *np.full((2, HEIGHT, WIDTH), 255)])
NOISE = np.random.default_rng(1).integers(0, 256, (HEIGHT, WIDTH, 1)).repeat(4, 2)
BOX = 50, 30, 60, 40
CROP = np.s_[26:74, 44:116, :3]  # with its margin


def flat(value):
    return np.full((HEIGHT, WIDTH, 4), value)


def read(line):
    return np.float32(Image.open(line["snapshot"]))


class SnapshotTest(feeding.TestCase):
    def watch(self, groups=ALL, properties="", **settings):
        self.pictures = self.folder / "new" / "pictures"
        self.start(groups, WIDTH, HEIGHT, f"snapshot-dir={self.pictures} {properties}", **settings)

    def test_it_shows_the_object_upright_and_is_there_when_the_message_comes(self):
        for tag, turns, side, size in ("rotate-0", 0, 384, (72, 48)), ("rotate-90", -1, 36, (24, 36)):
            self.watch(properties=f"snapshot-size={side}", before=f"! taginject tags=image-orientation={tag}")
            found = []
            self.pipeline.get_bus().enable_sync_message_emission()
            self.pipeline.get_bus().connect(
                "sync-message::element",
                lambda _, message, found=found: found.append(read(message.get_structure()).shape[1::-1]),
            )
            self.push(make_frame(RAMPS, {1: BOX}))
            entered, left = self.finish()
            wanted = Image.fromarray(np.uint8(np.rot90(RAMPS[CROP], turns))).resize(size, Image.BILINEAR)
            self.assertLess(np.abs(read(entered) - wanted).mean(), 2.5)
            self.assertEqual((entered["snapshot"], found), (left["snapshot"], [size, size]))

    def test_an_event_gets_the_best_so_far(self):
        self.watch("[line gate]\npoints=0.7,0;0.7,1\n")
        for value, box, confidence in [
            (10, (10, 40, 20, 20), 0.9),
            (90, (10, 40, 40, 40), 0.9),
            (130, (10, 40, 50, 50), 0.4),
            (170, (0, 40, 60, 60), 0.9),  # cut off
            (210, (120, 40, 20, 20), 0.9),
        ]:
            self.push(make_frame(flat(value), {1: box, 2: (5, 5, 20, 20)}, confidence))
        (crossed,) = self.finish()
        np.testing.assert_allclose(read(crossed), np.full((48, 48, 3), 90), atol=1)
        self.assertEqual(list(self.pictures.iterdir()), [Path(crossed["snapshot"])])

    def test_names_and_labels_are_not_in_its_path(self):
        self.watch(ALL.replace("all", '../up "%s"'))
        self.push(make_frame(RAMPS, {7: BOX}, label="../../dog"))
        line = self.finish()[0]
        self.assertEqual((line["zone"], line["objects"][0]["label"]), ('../up "%s"', "../../dog"))
        self.assertRegex(line["snapshot"], rf"\A{re.escape(str(self.pictures))}/xpu-[\dT.]+Z-7-[\da-f]+\.jpg\Z")

    def fill(self, tracks, limit):
        self.watch(properties=f"snapshot-limit={limit}")
        for track in tracks:
            self.push(make_frame(NOISE, {track: BOX}))
        return [Path(line["snapshot"]) for line in self.finish() if line["event"] == "zone-enter"]

    def test_the_folder_is_bounded_and_only_our_files_are_deleted(self):
        first, replaced, linked = self.fill([1, 2, 3], 10**9)
        size = first.stat().st_size
        kept = [shutil.copy(first, self.pictures / name) for name in ("mine.jpg", first.name.replace("-1-", "-9-"))]
        Image.new("RGB", (8, 8)).save(replaced)
        linked.symlink_to(linked.rename(self.folder / linked.name))
        self.fill(range(10, 20), int(3.5 * size))
        ours = set(self.pictures.iterdir()) - {*kept, replaced, linked}
        self.assertTrue(all(path.exists() for path in (*kept, replaced, linked)))
        self.assertTrue(not first.exists() and 0 < sum(path.stat().st_size for path in ours) <= 3.5 * size)
        self.assertTrue(any("-19-" in path.name for path in ours))

    def test_events_go_on_when_none_can_be_written(self):
        self.watch()
        self.pictures.rmdir()
        for track in 1, 2:
            self.push(make_frame(RAMPS, {track: BOX}))
        self.assertEqual([("snapshot" in line) for line in self.finish()], [False] * 4)
        self.assertEqual([("go without snapshots" in text) for text in self.warnings], [True])

    def test_a_folder_that_cannot_be_made_is_an_error(self):
        (self.folder / "new").write_text("")
        self.watch()
        error = self.pipeline.get_bus().pop_filtered(Gst.MessageType.ERROR).parse_error()[0]
        self.assertIn("pictures: snapshots cannot be written there: Not a directory", error.message)

    def test_buffers_without_caps_are_an_error(self):
        (self.folder / "a.zones").write_text(f"[zones]\nversion=1\n{ALL}")
        line = f"fakesrc num-buffers=1 ! xpuevents zones-file={self.folder}/a.zones snapshot-dir={self.folder}"
        done = support.run("gst-launch-1.0", "-f", *f"{line} ! fakesink".split())
        self.assertIn("a buffer has come with no caps", done.stderr)

    def test_none_is_taken_of_what_the_pipeline_hides(self):
        branch = "! tee name=t t. ! queue ! xpuoverlay style=blur name=hider ! fakesink async=false t. ! queue"
        for place in {"after": "! xpuoverlay style=blur name=hider"}, {"before": branch}:
            self.watch(**place)
            self.push(make_frame(NOISE, {1: BOX}))
            self.assertEqual([("snapshot" in line) for line in self.finish()], [False] * 2)
            self.assertEqual([("objects that hider hides" in text) for text in self.warnings], [True])
            self.assertEqual(list(self.pictures.iterdir()), [])

    def test_a_picture_from_before_the_hiding_is_not_used(self):
        for place, has_snapshot in ("before", True), ("after", False):
            self.watch("[line gate]\npoints=0.7,0;0.7,1\n", **{place: "! xpuoverlay name=hider draw-labels=false"})
            self.push(make_frame(NOISE, {1: BOX}))
            Gst.util_set_object_arg(self.pipeline.get_by_name("hider"), "style", "blur")
            self.push(make_frame(NOISE, {1: (110, 30, 40, 40)}))
            (crossed,) = self.finish()
            self.assertEqual("snapshot" in crossed, has_snapshot)
            if has_snapshot:
                self.assertLess(read(crossed).std(), NOISE.std() / 5)


if __name__ == "__main__":
    support.main()
