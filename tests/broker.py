"""A Mosquitto of the test's own, on loopback."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import time
import unittest

import loopback

UNPACKED = os.environ.get("XPU_TEST_UNPACKED")
SEARCHED = f"{UNPACKED}/usr/sbin:{UNPACKED}/usr/bin:{os.environ['PATH']}:/usr/sbin"
MOSQUITTO, PASSWD = (shutil.which(name, path=SEARCHED) for name in ("mosquitto", "mosquitto_passwd"))
needs_broker = unittest.skipUnless(MOSQUITTO and shutil.which("mosquitto_sub"), "Mosquitto is not installed")


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.02)
    return result


class Broker:
    """Its `settings` are for the listener at `uri`. A recorder has a listener of its own, and a lasting session."""

    def __init__(self, test, settings="", general="", start=True):
        self.test, self.folder = test, test.folder
        self.port, self.own_port = self.free_ports()
        self.uri = f"mqtt://127.0.0.1:{self.port}"
        self.record = self.folder / f"heard-{self.port}"
        self.config = self.folder / f"broker-{self.port}.conf"
        apart = str(bool(settings)).lower()  # Then a restored session gets nothing until its client is back.
        self.config.write_text(
            f"per_listener_settings {apart}\nuser {getpass.getuser()}\nmax_queued_messages 10000\n{general}\n"
            f"persistence true\npersistence_location {self.folder}/\npersistence_file {self.port}.db\n"
            f"listener {self.port} 127.0.0.1\n{settings}\nlistener {self.own_port} 127.0.0.1\nallow_anonymous true\n"
        )
        if start:
            self.start()
            self.listen()

    @staticmethod
    def free_ports():
        while len(ports := {int(loopback.free_address().split(":")[1]) for _ in range(2)}) < 2:
            pass
        return ports

    def spawn(self, *command, **options):
        process = self.test.enterContext(subprocess.Popen(list(map(str, command)), **options))
        self.test.addCleanup(process.kill)
        return process

    def client(self, name, *arguments):
        return name, "-h", "127.0.0.1", "-p", str(self.own_port), "-q", "1", *arguments

    def is_up(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.own_port)) == 0

    def start(self):
        self.process = self.spawn(MOSQUITTO, "-c", self.config, stderr=subprocess.DEVNULL)
        wait_until(self.is_up)

    def listen(self):
        subscribe = self.client("mosquitto_sub", "-c", "-i", "recorder", "-t", "#")
        subprocess.run([*subscribe, "-E"], check=True)
        with self.record.open("a") as output:
            self.spawn(*subscribe, "-F", "%j", stdout=output, stderr=subprocess.DEVNULL)

    def save(self):
        """So that the recorder's session outlives a kill."""
        self.process.send_signal(signal.SIGUSR1)
        wait_until((self.folder / f"{self.port}.db").exists)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def messages(self):
        lines = self.record.read_text().split("\n")[:-1]
        return [(message["topic"], message["payload"]) for message in map(json.loads, lines)]

    def heard(self, topic):
        return [payload for its_topic, payload in self.messages() if its_topic == topic]

    def wait_for(self, topic, payload):
        wait_until(lambda: self.heard(topic)[-1:] == [payload])

    def retained(self):
        """What a newcomer gets. It stops at the first message that is not retained."""
        with subprocess.Popen(
            self.client("mosquitto_sub", "-t", "#", "--retained-only", "-F", "%j"), stdout=subprocess.PIPE
        ) as newcomer:
            while newcomer.poll() is None:
                subprocess.run(self.client("mosquitto_pub", "-t", "end", "-m", "end"), check=True)
                time.sleep(0.05)
            return {message["topic"]: message["payload"] for message in map(json.loads, newcomer.stdout)}
