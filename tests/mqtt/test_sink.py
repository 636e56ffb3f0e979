"""xpumqttsink, with a real broker."""

import json
import os
import re
import signal
import socket
import subprocess
import time

import gi
import support
from broker import PASSWD, Broker, needs_broker, wait_until

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402

Gst.init(None)
TOPIC, PASSWORD = "cameras/door", "s3cret wörd"
ONE_LINE = "videotestsrc num-buffers=1 ! xpujson name=j ! fakesink j.json ! xpumqttsink"


def lines(numbers):
    return [json.dumps({"n": number}) for number in numbers]


class Pipeline:
    def __init__(self, test, uri, properties="", source="appsrc name=source is-live=true caps=application/x-ndjson"):
        settings = dict(word.split("=", 1) for word in f"uri={uri} topic={TOPIC} {properties}".split())
        self.pipeline = Gst.parse_launch(
            f"{source} ! xpumqttsink name=sink {' '.join(map('='.join, settings.items()))}"
        )
        self.source, self.sink = self.pipeline.get_by_name("source"), self.pipeline.get_by_name("sink").props
        self.said = []
        test.addCleanup(self.stop)
        self.pipeline.set_state(Gst.State.PLAYING)

    def push(self, texts):
        for text in texts:
            self.source.emit("push-buffer", Gst.Buffer.new_wrapped(f"{text}\n".encode()))

    def note(self, message):
        kind = {Gst.MessageType.WARNING: "warning", Gst.MessageType.ERROR: "error"}.get(message.type)
        if kind:
            self.said.append(f"{kind}: {getattr(message, f'parse_{kind}')()[0].message}")

    def told(self):
        while message := self.pipeline.get_bus().pop():
            self.note(message)
        return "\n".join(self.said)

    def finish(self):
        """Returns whether it ended well."""
        if self.source:
            self.source.emit("end-of-stream")
        while True:
            self.note(message := self.pipeline.get_bus().timed_pop(120 * Gst.SECOND))
            if message.type in (Gst.MessageType.EOS, Gst.MessageType.ERROR):
                return message.type == Gst.MessageType.EOS

    def stop(self):
        self.pipeline.set_auto_flush_bus(False)
        self.pipeline.set_state(Gst.State.NULL)


@needs_broker
class DeliveryTest(support.TestCase):
    def test_lines_arrive_in_order_between_online_and_offline(self):
        broker = Broker(self)
        line = ONE_LINE.replace("=1", "=100").replace("name=j", f"name=j location={self.folder}/out")
        done = support.run("gst-launch-1.0", *f"{line} uri={broker.uri} topic={TOPIC} max-queued=3".split())
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        broker.wait_for(f"{TOPIC}/status", "offline")
        self.assertEqual(broker.heard(TOPIC), (self.folder / "out").read_text().splitlines())
        self.assertEqual(broker.heard(f"{TOPIC}/status"), ["online", "offline"])
        self.assertEqual(broker.retained(), {f"{TOPIC}/status": "offline", f"{TOPIC}/dropped": "0"})

    def test_killed_process_leaves_its_will(self):
        broker = Broker(self)
        line = f"{ONE_LINE.replace('num-buffers=1', 'is-live=true')} uri={broker.uri} topic={TOPIC}"
        process = broker.spawn("gst-launch-1.0", "-fq", *line.split())
        broker.wait_for(f"{TOPIC}/status", "online")
        process.kill()
        broker.wait_for(f"{TOPIC}/status", "offline")

    def test_broker_that_is_killed_for_ten_seconds_loses_nothing(self):
        broker = Broker(self)
        broker.save()
        running = Pipeline(self, broker.uri)
        running.push(lines(range(10)))
        wait_until(lambda: len(broker.heard(TOPIC)) == running.sink.sent == 10)
        broker.process.send_signal(signal.SIGSTOP)  # It dies with these in flight.
        running.push(lines(range(10, 100)))
        wait_until(lambda: running.sink.queued == 90)
        broker.kill()
        for second in range(1, 11):
            running.push(lines(range(100 * second, 100 * second + 100)))
            time.sleep(1)
        wait_until(lambda: running.sink.queued == 1090 and not running.sink.connected)
        broker.start()
        self.assertTrue(running.finish())
        broker.wait_for(TOPIC, lines([1099])[0])
        self.assertEqual(broker.heard(TOPIC), lines(range(1100)))
        self.assertEqual((running.sink.sent, running.sink.dropped), (1100, 0))
        self.assertRegex(running.told(), rf"\Awarning: the broker 127.0.0.1:{broker.port} is lost: .*\Z")
        self.assertEqual(broker.retained()[f"{TOPIC}/status"], "online")

    def test_full_queue_drops_the_oldest_and_says_how_many(self):
        broker = Broker(self)
        broker.save()
        broker.kill()
        running = Pipeline(self, broker.uri, "max-queued=5")
        running.push(lines(range(20)))
        wait_until(lambda: running.sink.dropped == 15 and "cannot be reached: Connection refused" in running.told())
        broker.start()
        self.assertTrue(running.finish())
        broker.wait_for(TOPIC, lines([19])[0])
        self.assertEqual(broker.heard(TOPIC), lines(range(15, 20)))
        self.assertEqual(broker.heard(f"{TOPIC}/dropped")[-1], "15")
        self.assertIn("were dropped, 15 so far", running.told())

    def test_queue_is_bounded_in_bytes_too(self):
        running = Pipeline(self, Broker(self, start=False).uri)
        running.push(["x" * (20 << 20)] * 4)
        wait_until(lambda: (running.sink.queued, running.sink.dropped) == (3, 1))

    def test_video_ends_without_a_broker_and_the_loss_is_an_error(self):
        source = ONE_LINE.replace("=1", "=50").removesuffix("! xpumqttsink")
        running = Pipeline(self, Broker(self, start=False).uri, "max-queued=5 drain-timeout=100000000", source)
        self.assertFalse(running.finish())
        self.assertIn("error: the stream has ended, and the broker has not taken its last 5 lines", running.told())
        running.stop()
        self.assertEqual((running.sink.sent, running.sink.queued, running.sink.dropped), (0, 0, 50))

    def test_waiting_at_the_end_outlasts_a_pause_and_yields_to_stopping(self):
        broker = Broker(self, start=False)
        for comes_back in False, True:
            running = Pipeline(self, broker.uri, f"drain-timeout={2**64 - 1}")
            running.push(lines(range(3)))
            running.source.emit("end-of-stream")
            wait_until(lambda running=running: running.sink.queued == 3)
            running.pipeline.set_state(Gst.State.PAUSED)
            running.pipeline.set_state(Gst.State.PLAYING)
            if comes_back:
                broker.start()
                self.assertTrue(running.finish())
            running.stop()
            self.assertEqual(running.sink.sent, 3 * comes_back)
            self.assertEqual("drops 3 lines" in running.told(), not comes_back)

    def test_lines_that_the_broker_refuses_are_counted(self):
        (self.folder / "acl").write_text(f"topic write {TOPIC}/+\n")
        forbidding = Broker(self, f"allow_anonymous true\nacl_file {self.folder}/acl")
        for broker, cause, sent in (
            (forbidding, "Not authorized", 0),
            (Broker(self, general="max_packet_size 200"), "Packet too large", 2),
        ):
            running = Pipeline(self, broker.uri)
            running.push(["1", "2" * 300, "3"])
            self.assertTrue(running.finish())
            self.assertEqual((running.sink.sent, running.sink.dropped), (sent, 3 - sent))
            self.assertIn(f"refuses a message to {TOPIC}: {cause}", running.told())

    def test_line_of_the_manual_runs(self):
        broker = Broker(self)
        model, labels, _ = support.save_dog_finder(self.folder)
        page = (support.TOP / "docs" / "mqtt.md").read_text().replace("\\\n", " ")
        line = re.search(r"(?m)^gst-launch-1.0 v4l2src (.*) uri=\S+ (topic=\S+)$", page)
        chain = line[1].replace("yolo11n.onnx", f"{model} labels-file={labels}")
        done = support.run("gst-launch-1.0", *f"videotestsrc num-buffers=3 {chain} uri={broker.uri} {line[2]}".split())
        self.assertEqual(done.returncode, 0, done.stderr)
        broker.wait_for(f"{TOPIC}/status", "offline")
        self.assertEqual([json.loads(text)["event"] for text in broker.heard(TOPIC)], ["track-start", "track-end"])

    def test_home_assistant_gets_a_sensor_for_each_count(self):
        broker, odd = Broker(self), "a/+# {{ 'é\" }}"
        running = Pipeline(self, broker.uri, "discovery-prefix=homeassistant")
        events = [{"zone": "porch", "count": 2}, {"zone": odd, "count": 1}, {"zone": odd.replace("é", "è"), "count": 5}]
        events += [{"zone": odd, "count": 0}, {"line": "porch", "direction": "left", "count": 7}, {"count": "x"}]
        running.push([*map(json.dumps, events), '"count" is no JSON'])
        self.assertTrue(running.finish())
        configs = {topic: json.loads(text) for topic, text in broker.retained().items() if topic.endswith("/config")}

        def readings():
            retained, values = broker.retained(), {}
            for topic, config in configs.items():
                self.assertRegex(topic, r"(?a)^homeassistant/(binary_)?sensor/[\w-]+/[\w-]+/config$")
                self.assertEqual(retained[config["availability_topic"]], "online")
                key, test = re.fullmatch(
                    r"(?a){{ value_json.get\('([\w-]+)', 0\)( > 0)? }}", config["value_template"]
                ).groups()
                count = json.loads(retained[config["state_topic"]]).get(key, 0)
                values[config["name"]] = str(count > 0) == config["payload_on"] if test else count
            return values

        wanted = {"porch count": 2, "porch occupancy": True, f"{odd} count": 0, f"{odd} occupancy": False}
        self.assertLessEqual((wanted | {"porch left crossings": 7}).items(), readings().items())
        self.assertEqual(len({config["unique_id"] for config in configs.values()}), 7)
        running.stop()
        broker.wait_for(f"{TOPIC}/status", "offline")
        self.assertTrue(Pipeline(self, broker.uri, "discovery-prefix=homeassistant").finish())
        self.assertEqual(set(readings().values()), {0})


@needs_broker
class SettingsTest(support.TestCase):
    def assert_outcome(self, uri, properties, error):
        with self.subTest(properties):
            running = Pipeline(self, uri, properties)
            running.push(["1"])
            self.assertEqual(running.finish(), not error, running.told())
            running.stop()
            self.assertEqual(running.sink.sent, 0 if error else 1)
            self.assertIn(error or "", running.told())
            self.assertNotIn("s3cret", running.told())

    def make_certificate(self, name, host):
        options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
        files = f"-keyout {self.folder}/{name}.key -out {self.folder}/{name}.pem"
        subject = f"-subj /CN={name} -addext subjectAltName={host}"
        subprocess.run(f"openssl req {options} {files} {subject}".split(), check=True, capture_output=True)
        return self.folder / f"{name}.pem", self.folder / f"{name}.key"

    def test_password_comes_from_a_file_or_the_environment_and_is_never_shown(self):
        subprocess.run([PASSWD, "-c", "-b", self.folder / "users", "door", PASSWORD], check=True)
        broker, file = Broker(self, f"password_file {self.folder}/users"), self.folder / "password"
        for content, error in {
            PASSWORD.encode(): None,
            f"\ufeff{PASSWORD}\r\n\r\n".encode(): None,
            f"{PASSWORD}\n".encode("utf-16"): None,
            b"s3cret": "Not authorized. Check the username and the password",
            b"door\ns3cret": "must have one line",
            b"\n": "must have one line",
        }.items():
            file.write_bytes(content)
            self.assert_outcome(broker.uri, f"username=door password-file={file}", error)
        line = f"{ONE_LINE} uri={broker.uri.replace('//', '//door@')} topic=logged"
        done = support.run("gst-launch-1.0", "-vm", *line.split(), GST_XPU_MQTT_PASSWORD=PASSWORD, GST_DEBUG="xpu*:9")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("sending CONNECT", done.stderr)
        self.assertNotIn("s3cret", done.stdout + done.stderr)

    def test_password_that_changes_while_playing_is_read_again(self):
        def set_password(text):
            (self.folder / "users").unlink(missing_ok=True)
            subprocess.run([PASSWD, "-c", "-b", self.folder / "users", "door", text], check=True)

        set_password("old")
        broker, file = Broker(self, f"password_file {self.folder}/users"), self.folder / "password"
        file.write_text("old")
        running = Pipeline(self, broker.uri, f"username=door password-file={file}")
        wait_until(lambda: running.sink.connected)
        broker.kill()
        set_password("new")
        broker.start()
        running.push(["1"])
        wait_until(lambda: re.search("warning: .* Not authorized", running.told()))
        file.write_text("new")
        self.assertTrue(running.finish())
        self.assertEqual(running.sink.sent, 1)

    def test_tls_verifies_by_default(self):
        own, own_key = self.make_certificate("broker", "IP:127.0.0.1")
        other, other_key = self.make_certificate("other", "DNS:other.example")

        def start(certificate, key, more=""):
            settings = f"allow_anonymous true\ncertfile {certificate}\nkeyfile {key}\n{more}"
            return Broker(self, settings).uri.replace("mqtt:", "mqtts:")

        uri = start(own, own_key)
        self.assert_outcome(uri, f"ca-file={own}", None)
        self.assert_outcome(uri, "", "is not trusted")
        self.assert_outcome(uri, f"ca-file={other}", "is not trusted")
        self.assert_outcome(uri, f"ca-file={own_key}", "must be PEM")
        self.assert_outcome(uri, "tls-verify=false", None)
        plain = Pipeline(self, uri.replace("mqtts:", "mqtt:"))
        self.assertIn("A port for TLS needs mqtts://", wait_until(plain.told))
        self.assert_outcome(start(other, other_key), f"ca-file={other}", "is for another host")
        uri = start(own, own_key, f"require_certificate true\ncafile {other}")
        self.assert_outcome(uri, f"ca-file={own} cert-file={other} key-file={other_key}", None)
        self.assert_outcome(uri, f"ca-file={own}", "wants another cert-file")
        line = f"{ONE_LINE} uri={uri} topic={TOPIC} cert-file={other} key-file={other_key}"
        done = support.run("gst-launch-1.0", *line.split(), SSL_CERT_FILE=str(own))  # as the system's authorities
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_broker_that_speaks_only_3_1_1_is_named_as_the_cause(self):
        """Mosquitto 2.0 cannot be made to refuse MQTT 5, so this gives the two answers of an older broker."""
        unacceptable_version, hanging_up = bytes([0x20, 2, 0, 1]), b""
        for answer, kind in (unacceptable_version, "error"), (hanging_up, "warning"):
            with self.subTest(kind), socket.create_server(("127.0.0.1", 0)) as server:
                running = Pipeline(self, f"mqtt://127.0.0.1:{server.getsockname()[1]}")
                with server.accept()[0] as client:
                    client.recv(4096)
                    client.sendall(answer)
                self.assertRegex(wait_until(running.told), rf"\A{kind}: the broker .* must speak MQTT 5")
                running.stop()

    def test_bad_settings_are_refused_at_the_start(self):
        uri = Broker(self, start=False).uri
        self.assertIsNone(Gst.ElementFactory.make("xpumqttsink").props.uri)
        for properties, error in {
            'uri=""': "there is no broker",
            f"uri={uri.replace('//', '//door:s3cret@')}": "uri has a password",
            f"uri={uri.replace('//', '//door:s3cret/@')}": "uri is not mqtts://HOST",
            f"uri={uri.replace('mqtt', 'http')}": "uri is not mqtts://HOST",
            f"uri={uri.removeprefix('mqtt://')}": "uri is not mqtts://HOST",
            "uri=mqtt://": "uri is not mqtts://HOST",
            f"uri={uri}/cameras": "Give the topic in the property",
            f"uri={uri.replace('//', '//a@')} username=b": "different users",
            'topic=""': "there is no topic",
            "topic=cameras/#": "wildcards",
            f"topic={'x' * 1025}": "at most 1024 bytes",
            "discovery-prefix=homeassistant/": "end in a slash",
            f"password-file={os.devnull}": "needs a username",
            f"username=a password-file={self.folder}/absent": "/absent: ",
            f"ca-file={__file__}": "mqtt:// is not encrypted",
            f"cert-file={__file__}": "need each other",
            f"uri={uri.replace('mqtt', 'mqtts')} ca-file={self.folder}/absent": "/absent: ",
        }.items():
            self.assert_outcome(uri, properties, error)


if __name__ == "__main__":
    support.main()
