"""gst-xpu-1.0 zones, in Chromium. With XPU_TEST_SCREENSHOT=docs/zones.png it renews the manual's picture."""

import io
import json
import os
import re
import shutil
import subprocess
import unittest
import urllib.error
import urllib.request

import numpy as np
import support
from browser import CHROMIUM, Browser
from loopback import open_url, serve_file
from PIL import Image, ImageDraw

RTSP_SERVER = shutil.which("rtsp-server")
MARKUP = '<img src=x onerror="document.title=1"> & caf\u00e9'
BEFORE = "# The door\n[zones]\nversion=1\n\n# Cars\n[ignore street]\npoints=0,0.85;1,0.85;1,1;0,1\n"


def draw_house(path):
    picture = Image.new("RGB", (1920, 1080), "#5d7f4e")
    pen = ImageDraw.Draw(picture)
    for box, colour in [
        ((0, 0, 1920, 300), "#7f9db5"),
        ((360, 0, 1560, 390), "#9c7561"),
        ((870, 110, 1050, 390), "#39424f"),
        ((500, 110, 730, 270), "#b9ccd6"),
        ((1190, 110, 1420, 270), "#b9ccd6"),
        ((0, 860, 1920, 930), "#8f8f8a"),
        ((0, 930, 1920, 1080), "#45484d"),
    ]:
        pen.rectangle(box, colour)
    pen.polygon([(640, 390), (1280, 390), (1340, 540), (580, 540)], "#8d8578")
    pen.polygon([(850, 540), (1070, 540), (1140, 860), (780, 860)], "#a39c8e")
    picture.resize((960, 540), Image.LANCZOS).save(path)


def request(address, document=None):
    body = document if document is None or isinstance(document, bytes) else json.dumps(document).encode()
    try:
        with open_url(urllib.request.Request(address, body, method="GET" if body is None else "PUT")) as answer:
            return answer.status, answer.read()
    except urllib.error.HTTPError as refusal:
        with refusal:
            return refusal.code, refusal.read()


class PageTest(support.TestCase):
    def setUp(self):
        super().setUp()
        self.zones, self.video = self.folder / "door.zones", self.folder / "a house.png"
        draw_house(self.video)

    def serve(self, *options):
        command = ["gst-xpu-1.0", "zones", self.video, self.zones, *options]
        self.tool = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        self.addCleanup(self.tool.terminate)
        return re.search(r"http://127\.0\.0\.1:\d+/[\da-f]{32}/", self.tool.stdout.readline())[0]

    def at(self, x, y):
        return self.browser.locate("#picture image", x, y)

    def draw(self, kind, *points):
        self.browser.click(self.browser.locate(f"#add-{kind}"))
        for point in points:
            self.browser.click(self.at(*point))

    def fill(self, field, text):
        self.browser.click(self.browser.locate(f"fieldset.selected [name={field}]", 0.3))
        self.browser.evaluate("document.activeElement.select()")
        self.browser.type(text)

    def save(self):
        self.browser.click(self.browser.locate("#save"))
        return self.browser.wait_for("/^(Saved|Not saved:).*/.exec(document.querySelector('#status').value)?.[0]")

    def assert_file(self, text, *shapes):
        """@text has "points" with no value."""
        saved = self.zones.read_text()
        self.assertEqual(re.sub(r"points=.*", "points", saved), text)
        for line, shape in zip(re.findall(r"points=(.*)", saved), shapes, strict=True):
            np.testing.assert_allclose(np.float64([pair.split(",") for pair in line.split(";")]), shape, atol=0.003)

    @unittest.skipUnless(CHROMIUM, "Chromium is not installed")
    def test_a_person_draws_edits_and_saves(self):
        self.zones.write_text(BEFORE)
        address = self.serve()
        browser = self.browser = Browser(self.folder / "profile", 1120, 620)
        self.addCleanup(browser.close)
        browser.call("Page.navigate", url=address)
        browser.wait_for("document.querySelector('#save')?.onclick != null")

        gate, porch = [(0.36, 0.71), (0.64, 0.71)], [(0.32, 0.35), (0.68, 0.35), (0.72, 0.52), (0.28, 0.52)]
        street = [(0, 0.85), (1, 0.85), (1, 1), (0, 1)]
        self.draw("line", *gate)
        browser.type("gate")
        self.draw("zone", *porch, porch[0])
        browser.type("porch")
        self.fill("labels", "person, dog")
        self.fill("dwell", "10")
        self.assertEqual(self.save(), "Saved")
        head = "# The door\n[zones]\nversion=1\n\n# Cars\n[ignore street]\npoints\n\n"
        text = f"{head}[line gate]\npoints\n\n[zone porch]\npoints\nlabels=person;dog\ndwell=10\n"
        self.assert_file(text, street, gate, porch)
        if path := os.environ.get("XPU_TEST_SCREENSHOT"):
            Image.open(io.BytesIO(browser.screenshot())).quantize(255).save(path, optimize=True)

        browser.drag(self.at(*porch[0]), self.at(-0.01, 0.3))  # onto the picture's edge
        browser.drag(self.at(0.5, 0.52), self.at(0.5, 0.6))  # a new corner
        browser.click(self.at(*porch[1]), "right")
        self.fill("name", MARKUP)
        browser.drag(self.at(0.4, 0.71), self.at(0.3, 0.76))
        browser.click(browser.locate("fieldset.selected [name=turn]"))
        self.assertEqual(self.save(), "Saved")
        shapes = street, [(0.54, 0.76), (0.26, 0.76)], [(0, 0.3), porch[2], (0.5, 0.6), porch[3]]
        self.assert_file(text.replace("porch", MARKUP), *shapes)
        self.assertIn(MARKUP, browser.evaluate("[...document.querySelectorAll('text')].map(it => it.textContent)"))
        self.assertEqual(browser.evaluate("[document.images.length, document.title]"), [0, "door.zones"])

        self.draw("ignore", (0.1, 0.1), (0.3, 0.1), (0.1, 0.2), (0.9, 0.9))
        browser.press("Backspace")
        browser.click(self.at(0.3, 0.2))
        browser.press("Enter")
        self.assertRegex(self.save(), 'Not saved: "ignore 1" crosses itself')
        browser.evaluate("document.querySelector('fieldset.selected').scrollIntoView()")
        browser.click(browser.locate("fieldset.selected [name=remove]"))
        self.assertEqual(self.save(), "Saved")
        self.assert_file(text.replace("porch", MARKUP), *shapes)

        asked = {event["request"]["url"] for event in browser.heard("Network.requestWillBeSent")} - {"data:,"}
        self.assertEqual(asked, {address + name for name in ("", "page.css", "page.js", "frame.jpg", "zones")})
        self.assertEqual(browser.heard("Runtime.exceptionThrown"), [])
        self.assertEqual([event["entry"]["source"] for event in browser.heard("Log.entryAdded")], ["network"])
        self.frames(f"videotestsrc num-buffers=1 ! xpuevents zones-file={self.zones}")

    def test_it_needs_the_token_and_saves_only_what_is_sound(self):
        address = self.serve()
        root = address.rsplit("/", 2)[0]
        region = {"kind": "line", "name": "a", "points": [0, 0, 1, 1], "labels": "", "anchor": "centre"}
        document = json.loads(request(address + "zones")[1]) | {"regions": [region]}
        for wrong in f"{root}/", f"{root}/{'0' * 32}/", address[:-2] + "/":
            self.assertEqual((request(wrong + "frame.jpg")[0], request(wrong + "zones", document)[0]), (403, 403))
        changes = {"name": "a]\n[line b"}, {"name": '"a"'}, {"name": ""}, {"points": [0, 0, 1, "1"]}, {"kind": None}
        for body in b"", b"[1", {"regions": 1}, *(document | {"regions": [region | it]} for it in changes):
            self.assertEqual(request(address + "zones", body)[0], 400, body)
        self.assertFalse(self.zones.exists())
        self.assertEqual([request(address + "zones", document)[0] for _ in range(2)], [200, 409])
        self.assertEqual(self.zones.read_text(), "[zones]\nversion=1\n\n[line a]\npoints=0,0;1,1\nanchor=centre\n")
        self.tool.terminate()
        self.assertEqual(self.tool.wait(), 0)
        self.assertNotEqual(self.serve()[-33:], address[-33:])

    def test_the_frame_is_upright_and_from_the_time_given(self):
        frames = np.zeros((3, 48, 64), np.uint8)
        frames[2, :, :32] = 255
        frames.tofile(self.folder / "raw")
        self.video = self.folder / "turned.mov"
        line = f"filesrc location={self.folder}/raw ! rawvideoparse format=gray8 width=64 height=48 framerate=1/1"
        line += " ! videoconvert ! jpegenc ! taginject tags=image-orientation=rotate-90 ! qtmux ! filesink"
        support.run("gst-launch-1.0", *line.split(), f"location={self.video}")
        frame = np.array(Image.open(io.BytesIO(request(self.serve("--at=2") + "frame.jpg")[1])).convert("L"))
        self.assertEqual((frame.shape, frame[:30].min() > 225, frame[34:].max() < 30), ((64, 48), True, True))

    @unittest.skipUnless(RTSP_SERVER, "gst-rtsp-server is not installed")
    def test_a_network_camera_with_sound_gives_a_frame(self):
        camera = self.enterContext(subprocess.Popen([RTSP_SERVER, "0"], stdout=subprocess.PIPE, text=True))
        self.addCleanup(camera.terminate)
        self.video = f"rtspt://127.0.0.1:{camera.stdout.readline().strip()}/white"
        frame = np.array(Image.open(io.BytesIO(request(self.serve() + "frame.jpg")[1])).convert("L"))
        self.assertEqual((frame.shape, frame.min() > 225), ((48, 64), True))

    def test_a_web_address_gives_a_frame(self):
        Image.new("RGB", (64, 48), "white").save(self.folder / "white.png")
        self.video = self.enterContext(serve_file(self.folder / "white.png"))
        frame = np.array(Image.open(io.BytesIO(request(self.serve() + "frame.jpg")[1])).convert("L"))
        self.assertEqual((frame.shape, frame.min() > 225), ((48, 64), True))

    def test_faults_are_told_before_anyone_draws(self):
        (self.folder / "bad").write_text("[zones]\nversion=1\n[zone a]\n")
        for operands, status, message in [
            ([self.video], 2, "takes a video and a zones file"),
            ([self.video, self.folder / "bad"], 1, 'bad:3: "a" has no points'),
            ([self.video, self.folder / "no" / "a"], 1, "a: cannot be written"),
            ([self.folder / "absent", self.zones], 1, "absent gives no frame"),
            (["unknown://me:secret@127.0.0.1/", self.zones], 1, "unknown://127.0.0.1/ gives no frame"),
        ]:
            done = support.run("gst-xpu-1.0", "zones", *operands)
            self.assertEqual((done.returncode, message in done.stderr), (status, True), done.stderr)
            self.assertNotIn("secret", done.stderr)


if __name__ == "__main__":
    support.main()
