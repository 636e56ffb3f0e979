"""The metrics server, with a real Prometheus on loopback; `top`; and the trace."""

import json
import os
import re
import shutil
import socket
import subprocess
import time
import unittest
import urllib.error

import support
from loopback import PROMETHEUS, fetch, free_address, open_url, query_prometheus

EXAMPLE = support.TOP / "examples" / "monitoring"
ODD_NAME = 'front "door"\nof \\ the caf\u00e9\x1b[2J'
INFER = "xpuinfer", f"model-file={os.environ['XPU_TEST_MODELS']}/mixer.onnx", "decoder=classifier"
SMALL = "!", "video/x-raw,width=64,height=48", "!"


class MonitoringTest(support.TestCase):
    def spawn(self, *command, **environment):
        process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=os.environ | environment
        )
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def until(self, condition):
        for _ in range(1200):
            self.assertIsNone(self.pipeline.poll())
            try:
                if result := condition():
                    return result
            except OSError:
                pass
            time.sleep(0.1)
        self.fail("it never happened")

    def stats(self):
        return json.loads(fetch(self.address, "/stats"))

    def play(self, **environment):
        self.address = free_address()
        quoted = ODD_NAME.replace("\\", "\\\\").replace('"', '\\"')
        line = f"xpuruntime metrics-address={self.address} videotestsrc is-live=true"
        line += f' {" ".join(SMALL)} {" ".join(INFER)} name="{quoted}"'
        line += f" ! xpuevents zones-file={support.TOP}/examples/events/door.zones"
        self.pipeline = self.spawn(
            "gst-launch-1.0", *f"{line} ! xpufilter ! video/x-raw,format=RGB ! fakesink".split(" "), **environment
        )
        self.until(lambda: self.stats()["frames"] > 4)

    @unittest.skipUnless(PROMETHEUS and shutil.which("promtool"), "Prometheus is not installed")
    def test_prometheus_takes_the_metrics_the_rules_and_every_query(self):
        self.play(LC_ALL="de_DE.UTF-8")
        done = subprocess.run(
            ["promtool", "check", "metrics"], input=fetch(self.address, "/metrics"), text=True, capture_output=True
        )
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assertEqual(support.run("promtool", "check", "config", EXAMPLE / "prometheus.yml").returncode, 0)
        config = (
            (EXAMPLE / "prometheus.yml").read_text().replace("127.0.0.1:9464", self.address).replace(": 5s", ": 1s")
        )
        (self.folder / "prometheus.yml").write_text(config)
        shutil.copy(EXAMPLE / "alerts.yml", self.folder)
        server = free_address()
        self.spawn(
            PROMETHEUS,
            f"--config.file={self.folder}/prometheus.yml",
            f"--storage.tsdb.path={self.folder}/data",
            f"--web.listen-address={server}",
        )

        def query(text):
            return query_prometheus(server, text)

        panels = json.loads((EXAMPLE / "dashboard.json").read_text())["panels"]
        for text in [
            target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]
        ]:
            with self.subTest(text):
                self.until(lambda text=text: query(text))
        self.assertEqual(
            {found["metric"]["stream"] for found in query("xpu_stream_frames_total")}, {ODD_NAME, "xpufilter0"}
        )
        for name in set(re.findall(r"xpu_\w+", (EXAMPLE / "alerts.yml").read_text())):
            self.assertTrue(query(name), name)
        self.until(
            lambda: {
                rule["health"] for rule in json.loads(fetch(server, "/api/v1/rules"))["data"]["groups"][0]["rules"]
            }
            == {"ok"}
        )

    def test_every_figure_is_a_metric_and_is_in_the_manual(self):
        self.play()
        stats, metrics = self.stats(), fetch(self.address, "/metrics")
        table = (support.TOP / "gst-libs/gst/xpu/monitor/metrics.c").read_text()
        manual = (support.TOP / "docs/statistics.md").read_text()
        entries = [stats, *(entry for value in stats.values() if isinstance(value, list) for entry in value)]
        for field, value in {item[0]: item[1] for entry in entries for item in entry.items()}.items():
            self.assertTrue(f"`{field}`" in manual, field)
            self.assertTrue(
                not isinstance(value, int | float)
                or field in ("version", "shared-memory-bytes")
                or f'{{"{field}",' in table,
                field,
            )
        for name in re.findall(r"# TYPE xpu_(\w+)", metrics):
            self.assertTrue(f"{name}`" in manual, name)

    def test_slow_and_wrong_clients_stall_nothing(self):
        self.play()
        host, port = self.address.split(":")
        for text in [b"", b"GET /metr", b"GET /metrics HTTP/1.1\r\n\r\n" * 300, b"\xff\x00 nonsense\r\n\r\n"] * 25:
            self.enterContext(socket.create_connection((host, port))).sendall(text)
        before = self.until(self.stats)["frames"]
        self.until(lambda: self.stats()["frames"] > before + 20)
        self.assertEqual(fetch(self.address, "/healthz"), "ok\n")
        with self.assertRaisesRegex(urllib.error.HTTPError, "404"):
            fetch(self.address, "/")
        with self.assertRaisesRegex(urllib.error.HTTPError, "405"):
            open_url(f"http://{self.address}/metrics", b"body")

    def test_long_requests_are_refused_unread(self):
        self.play()
        host, port = self.address.split(":")

        def answer(headers):
            with socket.create_connection((host, port), timeout=20) as client:
                try:
                    client.sendall(b"GET /healthz HTTP/1.1\r\nHost: camera\r\n" + headers)
                    return client.makefile("rb").read()
                except ConnectionError:
                    return b""

        for length in b"Content-Length: 65537", b"Content-Length: 99999999999999", b"Transfer-Encoding: chunked":
            self.assertIn(b" 413 ", answer(length + b"\r\n\r\n"))
        self.assertNotIn(b" 200 ", answer(b"Cookie: " + b"x" * 200000 + b"\r\n\r\n"))
        self.assertIn(b" 200 ", answer(b"Connection: close\r\nContent-Length: 65536\r\n\r\n" + b"x" * 65536))

    def test_top_shows_the_pipeline_and_no_control_characters(self):
        self.play()
        text = support.run("gst-xpu-1.0", "top", "--once", self.address).stdout
        self.assertRegex(
            text, r'(?s)DEVICE.*gpu0.*MODEL.*mixer.onnx.*STREAM.*front "door"\?of \\ the caf\u00e9\?\[2J +\d+'
        )
        self.assertEqual(
            json.loads(support.run("gst-xpu-1.0", "top", "--once", "--json", self.address).stdout)["version"], 1
        )
        self.pipeline.kill()
        self.pipeline.wait()
        done = support.run("gst-xpu-1.0", "top", self.address)
        self.assertEqual(done.returncode, 1)
        self.assertIn(f"{self.address} gives no statistics", done.stderr)

    def test_it_listens_only_when_asked_and_bad_settings_are_errors(self):
        self.pipeline = self.spawn(
            "gst-launch-1.0",
            "-m",
            "xpuruntime",
            "videotestsrc",
            "is-live=true",
            "!",
            "xpujson",
            f"location={self.folder}/lines",
            "!",
            "fakesink",
        )
        self.until(lambda: (self.folder / "lines").stat().st_size)
        links = {os.readlink(entry) for entry in os.scandir(f"/proc/{self.pipeline.pid}/fd")}
        with open("/proc/net/tcp") as table:
            self.assertFalse(links & {f"socket:[{line.split()[9]}]" for line in table})
        taken = self.enterContext(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        for setting, message in (
            ("metrics-address=9464", '"9464" is not HOST:PORT'),
            (f"metrics-address=127.0.0.1:{taken}", f"cannot be served at 127.0.0.1:{taken}"),
            (f"trace-file={self.folder}/absent/t.json", "absent/t.json cannot be written"),
            ("memory-budget=1000", "memory-budget of 1000"),
        ):
            self.assert_refused(f"xpuruntime {setting} videotestsrc num-buffers=1 ! {' '.join(INFER)}", message)

    def test_trace_has_each_frame_round_its_work(self):
        path = self.folder / "trace.json"
        line = [
            "xpuruntime",
            f"trace-file={path}",
            "videotestsrc",
            "num-buffers=6",
            *SMALL,
            *INFER,
            'name=a\\"b',
            "!",
            "fakesink",
        ]
        self.assertEqual(support.run("gst-launch-1.0", *line, LC_ALL="de_DE.UTF-8").returncode, 0)
        events = json.loads(path.read_text())["traceEvents"]
        slices, begins, ends = ([event for event in events if event["ph"] == phase] for phase in "Xbe")
        self.assertEqual({event["args"]["name"] for event in events if event["ph"] == "M"}, {"gpu0", 'a"b'})
        self.assertEqual([event["name"] for event in slices], ["input", "mixer.onnx", "reduce"] * 6)
        for before, after in zip(slices, slices[1:], strict=False):
            self.assertLessEqual(before["ts"] + before["dur"], after["ts"] + 0.002)
        for begin, work, end in zip(begins, slices[1::3], ends, strict=True):
            self.assertTrue(begin["ts"] <= work["ts"] <= end["ts"] and begin["id2"] == end["id2"])


if __name__ == "__main__":
    support.main()
