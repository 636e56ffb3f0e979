"""examples/multi-camera, against RTSP servers on loopback."""

import json
import re
import signal
import subprocess
import time

import cameras
import support
from broker import Broker, needs_broker
from cameras import PATIENCE, needs_server
from loopback import fetch, free_address


class MultiCameraTest(cameras.TestCase):
    def setUp(self):
        super().setUp()
        self.list, self.output, self.log = (self.folder / name for name in ("list", "out.jsonl", "log"))
        model = self.save_detector(self.folder / "m.onnx")
        self.command = ["multi-camera", f"--model={model}", "--set", "decoder=yolo", self.list]

    def make_clip(self):
        line = "videotestsrc pattern=white num-buffers=12 ! video/x-raw,format=I420,width=64,height=48 ! jpegenc"
        clip = self.folder / "clip!.mkv"
        support.run("gst-launch-1.0", *f"{line} ! matroskamux ! filesink".split(), f"location={self.folder}/clip")
        return (self.folder / "clip").rename(clip).as_uri()

    def write_list(self, *lines):
        (self.folder / "new").write_text("".join(f"{line}\n" for line in lines))
        (self.folder / "new").rename(self.list)

    def start(self, *options):
        with self.output.open("w") as output, self.log.open("w") as log:
            self.program = self.spawn([*self.command, *options], stdout=output, stderr=log)

    def stop(self):
        self.program.terminate()
        self.assertEqual(self.program.wait(PATIENCE), 0, self.log.read_text())
        self.assertRegex(self.output.read_text(), r"\n\Z")
        self.assertNotIn("WARNING **", self.log.read_text())

    def lines(self, stream):
        return [line for line in map(json.loads, self.output.read_text().split("\n")[:-1]) if line["stream"] == stream]

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.assertTrue(self.program.poll() is None and time.monotonic() < deadline, self.log.read_text())
            time.sleep(0.05)

    def wait_for_log(self, text):
        self.wait_until(lambda: text in self.log.read_text())

    def wait_for_frames(self, *streams):
        wanted = {stream: len(self.lines(stream)) + 3 for stream in streams}
        self.wait_until(lambda: all(len(self.lines(stream)) >= count for stream, count in wanted.items()))

    def track_ids(self, stream):
        return {found["track"] for line in self.lines(stream) for found in line["objects"] if "track" in found}

    @needs_server
    def test_cameras_fail_end_join_and_leave_alone(self):
        (_, steady_port), (server, port) = self.serve(), self.serve()
        steady, odd = f"steady rtsp://127.0.0.1:{steady_port}/late", 'a"b!\\é'
        kept = ["# cameras", "", steady, f"  flaky\trtsp://127.0.0.1:{port}/white\r"]
        absent = f"rtsp://user:secret@127.0.0.1:{steady_port}/absent?key=secret"
        self.write_list(*kept, f"clip {self.make_clip()}", absent, "typo nosuch://x")
        self.start(f"--timeout={PATIENCE}")
        self.wait_for_frames("steady", "flaky")
        for text in "clip: finished: the stream ended", f"{steady_port}/absent: reconnecting", "typo: reconnecting":
            self.wait_for_log(text)

        server.kill()
        server.wait()
        self.wait_for_log("flaky: reconnecting")
        self.wait_for_frames("steady")
        self.serve(port)
        self.wait_for_frames("flaky")

        self.write_list("# ended as on an old Mac\rno uri", steady)
        self.wait_for_log(f"{self.list}: line 2 is not")
        self.wait_for_frames("steady", "flaky")
        self.write_list(steady, f"{odd} rtsp://127.0.0.1:{port}/black")
        self.wait_for_log("flaky: stopped")
        left_with = self.lines("flaky")
        self.wait_for_frames("steady", odd)
        self.assertEqual(self.track_ids(odd), set())
        self.write_list(steady, f"{odd} rtsp://127.0.0.1:{port}/white")
        self.wait_until(lambda: self.track_ids(odd))
        self.stop()

        log = self.log.read_text()
        self.assertEqual(re.findall(r"(?m)^steady: (?!warning)(.*)", log), ["connected", "stopped"])
        self.assertNotIn("secret", log)
        self.assertEqual((self.lines("flaky"), len(self.lines("clip"))), (left_with, 12))
        self.assertEqual((self.track_ids("steady"), self.track_ids("flaky")), ({1}, {1, 2}))
        for stream in "steady", "flaky":
            lines = self.lines(stream)
            self.assertEqual([line["frame"] for line in lines], list(range(len(lines))))
            self.assertEqual({tuple(found["box"]) for line in lines for found in line["objects"]}, {(24, 16, 16, 16)})

    @needs_server
    def test_silent_camera_is_reconnected_and_its_tracks_end(self):
        server, port = self.serve()
        self.write_list(f"door rtsp://127.0.0.1:{port}/white")
        self.start("--tracks", "--timeout=4")
        self.wait_until(lambda: self.lines("door"))
        server.send_signal(signal.SIGSTOP)
        self.wait_for_log("door: reconnecting: no frame came for 4 s")
        self.wait_until(lambda: self.lines("door")[-1]["event"] == "track-end")
        ended = len(self.lines("door"))
        server.send_signal(signal.SIGCONT)
        self.wait_until(lambda: len(self.lines("door")) > ended)
        self.stop()
        events = [(line["objects"][0]["track"], line["event"]) for line in self.lines("door")]
        ids = range(1, len(self.track_ids("door")) + 1)
        self.assertEqual(events, [(i, event) for i in ids for event in ("track-start", "track-end")])

    def write_zones(self, file, name):
        (self.folder / file).write_text(f"[zones]\nversion=1\n[zone {name}]\npoints=0,0;1,0;1,1;0,1\n")

    def zone_events(self, stream):
        return [f"{line['event']} {line['zone']}" for line in self.lines(stream) if "zone" in line]

    @needs_server
    @needs_broker
    def test_zone_events_reach_the_broker_though_it_and_the_camera_go_away(self):
        broker, (server, port) = Broker(self), self.serve()
        broker.save()
        broker.kill()
        self.write_zones("door.zones", "porch")
        (self.folder / "yard.zones").write_text("[zones]\nversion=1\n[zone lawn]\npoints=0,0\n")
        door = f"door rtsp://127.0.0.1:{port}/white door.zones"
        self.write_list(door)
        self.start(f"--broker={broker.uri}", "--mqtt", "topic=home", f"--timeout={PATIENCE}")
        self.wait_until(lambda: self.zone_events("door"))
        server.kill()
        server.wait()
        self.wait_for_log("door: reconnecting")
        self.serve(port)
        self.wait_until(lambda: len(self.zone_events("door")) == 3)
        broker.start()
        self.wait_for_log("door: the broker 127.0.0.1")

        self.write_zones("door.zones", "step")
        self.write_list(door, f"a/#+ {self.make_clip()} {self.folder}/yard.zones")
        self.wait_for_log(f"a/#+: cannot start: {self.folder}/yard.zones")
        self.write_zones("yard.zones", "lawn")
        self.wait_for_log("a/#+: finished")
        self.wait_until(lambda: len(self.zone_events("door")) == 5)
        self.stop()
        visits = [f"zone-{way} {zone}" for zone in ("porch", "porch", "step", "lawn") for way in ("enter", "exit")]
        self.assertEqual(self.zone_events("door") + self.zone_events("a/#+"), visits)
        for stream, topic in ("door", "home/door"), ("a/#+", "home/a%2F%23%2B"):
            broker.wait_for(f"{topic}/status", "offline")
            self.assertEqual(list(map(json.loads, broker.heard(topic))), self.lines(stream))

    @needs_broker
    def test_refused_login_ends_the_program_and_an_absent_broker_does_not(self):
        broker = Broker(self, "allow_anonymous false")
        self.write_list(f"door {self.make_clip()}")
        done = support.run(*self.command, f"--broker={broker.uri}")
        self.assertEqual((done.returncode, done.stderr.count("Not authorized")), (1, 1), done.stderr)
        broker.kill()
        self.start(f"--broker={broker.uri}", "--mqtt=drain-timeout=0")
        self.wait_for_log("door: finished")
        self.stop()
        self.assertIn("door: warning: it stops, and drops 2 lines", self.log.read_text())

    def test_metrics_address_serves_each_camera(self):
        address, clip = free_address(), self.make_clip()
        self.write_list(f"door {clip}", f"yard {clip}")
        self.start(f"--metrics-address={address}")
        self.wait_until(lambda: self.log.read_text().count("finished") == 2)
        counts = re.findall(r'(?m)^xpu_stream_frames_total\{stream="(\w+)".* (\d+)$', fetch(address, "/metrics"))
        self.assertEqual(sorted(counts), [("door", "12"), ("yard", "12")])
        self.assertEqual(fetch(address, "/healthz"), "ok\n")
        second = support.run(*self.command, f"--metrics-address={address}")
        self.assertEqual((second.returncode, len(second.stderr.splitlines())), (1, 1), second.stderr)
        self.assertIn(f"cannot be served at {address}", second.stderr)
        self.stop()

    def test_share_shrinks_and_grows_back_and_a_bad_count_changes_nothing(self):
        address, clip, count = free_address(), self.make_clip(), self.folder / "workers"
        names = {f"camera{i}" for i in range(12)}
        self.write_list(*(f"{name} {clip}" for name in names))

        def share():
            return {stream["name"] for stream in json.loads(fetch(address, "/stats"))["streams"]}

        def is_finished(name):
            return re.findall(f"{name}: (finished|stopped)", self.log.read_text())[-1:] == ["finished"]

        def share_among(workers):
            count.write_text(f"{workers}\n")
            self.wait_for_log(f"worker 0 of {workers} has")
            size = int(re.search(rf"of {workers} has (\d+) of 12", self.log.read_text())[1])
            self.wait_until(lambda: len(share()) == size and all(map(is_finished, share())))
            return share()

        count.write_text("2")
        self.start(f"--metrics-address={address}", "--worker=0", f"--workers-file={count}")
        half, quarter = share_among(2), share_among(4)
        self.assertTrue(set() < quarter < half < names, (quarter, half))
        count.write_text("0")
        self.wait_for_log(f"{count}: is not a number of workers")
        self.assertEqual(share(), quarter)
        self.assertEqual(share_among(1), names)
        self.assertEqual(set(re.findall(r"(\w+): stopped", self.log.read_text())), half - quarter)
        self.stop()

    def test_full_disk_ends_the_program(self):
        self.write_list(self.make_clip())
        with open("/dev/full", "w") as full:
            done = subprocess.run(self.command, stdout=full, stderr=subprocess.PIPE, text=True, timeout=PATIENCE)
        self.assertEqual((done.returncode, done.stderr.count("No space left")), (1, 1), done.stderr)

    def test_bad_input_gets_one_message(self):
        for lines, options, status, message in (
            (None, [], 1, str(self.list)),
            (["a file:///a", "a file:///b"], [], 1, "line 2 has the name of an earlier camera"),
            (["file:///a", "file:///b"], ["--model=absent.onnx"], 1, "absent.onnx"),
            (["a file:///a absent.zones"], [], 1, "absent.zones"),
            (["# cameras\0", "a file:///a"], [], 1, "is not UTF-8 text"),
            (["a file:///a file:///b"], [], 1, "line 1 is not"),
            (["file:///a"], ["--broker=nonsense"], 1, "uri is not mqtts://HOST"),
            ([], ["--broker=nonsense", "--mqtt=password=secret"], 2, "--mqtt password: is not"),
            ([], ["--mqtt=topic=a"], 2, "needs --broker"),
            ([], ["--set", "colour=red"], 2, "colour=red"),
            ([], ["--set", "threshold=7"], 2, "threshold=7"),
            ([], ["--timeout=0"], 2, "--timeout"),
            ([], ["--worker=1"], 2, "--workers-file"),
            ([], ["--worker=-1", "--workers-file=workers"], 2, "counts from 0"),
            ([], ["--worker=0", "--workers-file=absent.txt"], 1, "absent.txt"),
        ):
            with self.subTest(message):
                if lines is not None:
                    self.write_list(*lines)
                done = support.run(*self.command, *options)
                self.assertEqual((done.returncode, len(done.stderr.splitlines())), (status, 1), done.stderr)
                self.assertIn(message, done.stderr)


if __name__ == "__main__":
    support.main()
