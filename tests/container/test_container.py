"""The image of examples/kubernetes, which ./dev has built with buildah and unpacked.

bubblewrap plays the container runtime: the image's own user, no capabilities, and a root that cannot be written.
"""

import contextlib
import json
import os
import re
import secrets
import signal
import socket
import subprocess
import unittest
from pathlib import Path

import cameras
import support
from broker import PASSWD, Broker, needs_broker, wait_until
from loopback import fetch

PREPARED = Path(os.environ.get("XPU_TEST_PREPARED", "absent")) / "container"
IMAGE, SETTINGS = PREPARED / "image", PREPARED / "image.json"
STATEFULSET = (support.TOP / "examples/kubernetes/statefulset.yaml").read_text()
POD_ARGUMENTS = re.findall(r"- (\S+)", re.search(r"(?s)args:(.*?)env:", STATEFULSET)[1])
POD_ENVIRONMENT = dict(re.findall(r'\{name: (\w+), value: "?([^"}]+)', STATEFULSET))
WHOLE_PICTURE = "[zones]\nversion=1\n[zone all]\npoints=0,0;1,0;1,1;0,1\n"


def end(process):
    """bubblewrap cannot take another user's process with it when it is killed."""
    with contextlib.suppress(ProcessLookupError):
        signal.pidfd_send_signal(process, signal.SIGKILL)
    os.close(process)


@unittest.skipUnless(SETTINGS.exists(), "there is no image: run ./dev test container")
class ContainerTest(cameras.TestCase):
    def setUp(self):
        super().setUp()
        self.settings = json.loads(SETTINGS.read_text())["OCIv1"]["config"]
        self.volumes = {name: self.folder / name for name in ("cache", "config", "mqtt")}
        for volume in self.volumes.values():
            volume.mkdir()
        self.volumes["cache"].chmod(0o777)

    def contained(self, *command, environment=None, options=()):
        """The command line that runs a command in the image, as its first process."""
        line = ["bwrap", "--unshare-pid", "--as-pid-1", "--die-with-parent", "--clearenv", "--chdir", "/"]
        for path in IMAGE.iterdir():
            line += ["--symlink", path.readlink()] if path.is_symlink() else ["--ro-bind", path]
            line.append(f"/{path.name}")
        for name, volume in self.volumes.items():
            line += ["--bind" if name == "cache" else "--ro-bind", volume, f"/{name}"]
        variables = dict(entry.split("=", 1) for entry in self.settings["Env"]) | (environment or {})
        for name, value in variables.items():
            line += ["--setenv", name, value]
        line += ["--dev", "/dev", "--proc", "/proc", *options, "--remount-ro", "/"]
        user, group = self.settings["User"].split(":")
        if os.getuid() == 0:  # In a user namespace, root's files would become the user's own.
            line += ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups"]
            line += ["--inh-caps=-all", "--bounding-set=-all"]
        else:
            line += ["--unshare-user", "--uid", user, "--gid", group]
        return list(map(str, [*line, *command]))

    def inside(self, *command, **how):
        done = support.run(*self.contained(*command, **how))
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def pod_command(self, camera, broker):
        (self.volumes["config"] / "cameras.txt").write_text(f"door {camera} door.zones\n")
        (self.volumes["config"] / "door.zones").write_text(WHOLE_PICTURE)
        (self.volumes["config"] / "workers").write_text("1")
        arguments = (re.sub(r"(?<=--broker=).*", broker, word).replace("$(POD_INDEX)", "0") for word in POD_ARGUMENTS)
        return *self.settings["Entrypoint"], *arguments

    def test_user_is_the_pods_and_has_no_privileges(self):
        user, group = (re.search(rf"runAs{name}: (\d+)", STATEFULSET)[1] for name in ("User", "Group"))
        status = self.inside("cat", "/proc/self/status")
        self.assertRegex(status, rf"Uid:\t{user}\t.*\nGid:\t{group}\t")
        self.assertRegex(status, r"CapEff:\t0+\n")
        self.assertIn("Read-only file system", support.run(*self.contained("touch", "/tmp/file")).stderr)

    @cameras.needs_server
    @needs_broker
    def test_pod_reports_a_camera_to_the_broker_and_stops(self):
        password = secrets.token_hex()
        (self.volumes["mqtt"] / "password").write_text(password)
        support.run(PASSWD, "-c", "-b", self.folder / "users", "cameras", password).check_returncode()
        broker = Broker(self, f"password_file {self.folder}/users")
        command = self.pod_command(f"rtsp://127.0.0.1:{self.serve()[1]}/black", broker.uri)
        # lavapipe stands for the GPU, and ONNX Runtime would be preferred to it.
        environment = POD_ENVIRONMENT | {"VK_LOADER_DRIVERS_DISABLE": "", "GST_XPU_DISABLE": "onnxruntime"}
        log, info_file = self.folder / "log", self.folder / "info"
        with log.open("w") as errors, info_file.open("w") as info:
            line = self.contained(*command, environment=environment, options=["--info-fd", info.fileno()])
            pod = self.spawn(line, stdout=subprocess.PIPE, stderr=errors, pass_fds=[info.fileno()])
        wait_until(lambda: pod.poll() is not None or "}" in info_file.read_text())
        first_process = os.pidfd_open(json.loads(info_file.read_text())["child-pid"])
        self.addCleanup(end, first_process)
        self.addCleanup(lambda: print(log.read_text()))
        wait_until(lambda: pod.poll() is not None or "zone-enter" in "".join(broker.heard("cameras/door")))
        self.assertIsNone(pod.poll(), log.read_text())

        port = re.search(r"containerPort: (\d+)", STATEFULSET)[1]
        for host in "127.0.0.1", "[::1]":
            self.assertRegex(fetch(f"{host}:{port}", "/metrics"), r'xpu_stream_frames_total\{.*"door".*\} [1-9]')
            self.assertIn("ok", fetch(f"{host}:{port}", "/healthz"))
        signal.pidfd_send_signal(first_process, signal.SIGTERM)
        lines = pod.communicate(timeout=cameras.PATIENCE)[0].splitlines()
        self.assertEqual(pod.returncode, 0, log.read_text())
        self.assertNotRegex(log.read_text(), "WARNING|CRITICAL|ERROR")
        events = [(line["event"], line["objects"][0]["label"]) for line in map(json.loads, lines)]
        self.assertCountEqual(
            events, [(kind, "dog") for kind in ("track-start", "zone-enter", "zone-exit", "track-end")]
        )
        wait_until(lambda: broker.heard("cameras/door") == lines)
        self.assertTrue(any((self.volumes["cache"] / "gst-xpu").iterdir()))

    def test_pod_with_no_gpu_fails_and_says_why(self):
        (self.volumes["mqtt"] / "password").write_text("unused")
        with socket.create_server(("127.0.0.1", 0)) as silent:
            address = f"127.0.0.1:{silent.getsockname()[1]}"
            command = self.pod_command(f"rtsp://{address}/", f"mqtt://{address}")
            done = support.run(*self.contained(*command, environment=POD_ENVIRONMENT))
        self.assertEqual(done.returncode, 1)
        self.assertIn("Vulkan driver", done.stderr)

    def test_each_makers_decoders_have_what_they_load(self):
        """With no GPU, that is as far as they can be tried."""
        (libraries,) = (path.parent for path in IMAGE.glob("usr/lib/*/gstreamer-1.0"))
        needed = {
            "AMD": ["gstreamer-1.0/libgstva.so", "dri/radeonsi_drv_video.so", "libvulkan_radeon.so"],
            "Intel": ["dri/iHD_drv_video.so", "libvulkan_intel.so"],
            "NVIDIA": ["gstreamer-1.0/libgstnvcodec.so", "libgstcuda-1.0.so.0", "libEGL.so.1", "libXext.so.6"],
        }
        for maker, names in needed.items():
            with self.subTest(maker):
                paths = (Path("/", libraries.relative_to(IMAGE), name) for name in names)
                self.assertNotIn("not found", self.inside("ldd", *paths))
        wanted = {"compute", "graphics", "video"}
        self.assertLessEqual(wanted, set(POD_ENVIRONMENT["NVIDIA_DRIVER_CAPABILITIES"].split(",")))

    @support.needs_data
    def test_trained_detector_counts_people_in_a_video(self):
        self.volumes["data"] = support.DATA
        (self.volumes["config"] / "all.zones").write_text(WHOLE_PICTURE + "labels=person\n")
        line = (
            "filesrc location=/data/media/walkers.mp4 ! decodebin3 ! videorate ! video/x-raw,framerate=2/1"
            " ! xpuinfer model-file=/data/models/yolox_nano.onnx labels-file=/data/labels/coco80.txt ! xputrack"
            " ! xpuevents zones-file=/config/all.zones ! xpujson emit=events location=/cache/out.jsonl ! fakesink"
        )
        self.inside("gst-launch-1.0", *line.split())
        events = [line["event"] for line in support.read_lines(self.volumes["cache"] / "out.jsonl")]
        print(events)
        self.assertGreaterEqual(events.count("zone-enter"), 2)
        self.assertEqual(events.count("zone-exit"), events.count("zone-enter"))


if __name__ == "__main__":
    support.main()
