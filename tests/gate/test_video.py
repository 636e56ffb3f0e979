"""motion-threshold on real footage. What is skipped does not depend on the model, so that is a tiny one."""

import os

import support

# By frame, model-labelled: the room has nobody and no shadow in it, or somebody walks through it.
EMPTY = [*range(14), *range(144, 191)]
WALKING = [*range(16, 28), *range(124, 138), *range(192, 204)]


@support.needs_data
class VideoTest(support.TestCase):
    def test_empty_room_is_skipped_and_walking_is_not(self):
        model = f"model-file={os.environ['XPU_TEST_MODELS']}/one-box.onnx motion-threshold=0.01"
        source = f"filesrc location={support.DATA}/media/walkers.mp4 ! decodebin"
        frames = self.frames(f"{source} ! xpuinfer {model} ! xputrack")
        skipped = sum(not frames[number]["inferred"] for number in EMPTY)
        print(f"{skipped} of {len(EMPTY)} empty frames are skipped")
        self.assertGreaterEqual(skipped, 0.9 * len(EMPTY))
        self.assertEqual([number for number in WALKING if not frames[number]["inferred"]], [])
        self.assertEqual({tuple(found["track"] for found in frame["objects"]) for frame in frames[1:]}, {(1,)})


if __name__ == "__main__":
    support.main()
