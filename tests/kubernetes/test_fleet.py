"""examples/kubernetes, with a real control plane, real workers and a real Prometheus.

The test plays the kubelet: it runs each pod's command as a process with a loopback address of its own.
"""

import base64
import json
import os
import re
import secrets
import shutil
import time
import unittest

import cameras
import support
from broker import PASSWD, Broker, needs_broker
from cluster import PROGRAMS, Cluster
from loopback import PROMETHEUS, fetch, free_address, query_prometheus

EXAMPLE = support.TOP / "examples" / "kubernetes"
CAMERAS = {f"camera{i}" for i in range(12)}


@cameras.needs_server
@needs_broker
@unittest.skipUnless(PROGRAMS.is_dir() and PROMETHEUS, "Kubernetes or Prometheus is not installed")
class FleetTest(cameras.TestCase):
    def setUp(self):
        super().setUp()
        self.manifests = shutil.copytree(EXAMPLE, self.folder / "manifests")
        self.image = self.folder / "image"
        (self.image / "models").mkdir(parents=True)
        self.save_detector(self.image / "models/model.onnx")
        (self.image / "models/labels.txt").write_text("light\n")
        self.network, self.workers = f"127.{1 + secrets.randbelow(250)}.{secrets.randbelow(250)}", {}
        self.cluster = Cluster(self)

    def until(self, condition):
        deadline = time.monotonic() + cameras.PATIENCE
        while time.monotonic() < deadline and not any((worker.poll() or 0) > 0 for worker in self.workers.values()):
            try:
                if result := condition():
                    return result
            except OSError:
                pass
            time.sleep(0.25)
        self.fail("".join(f"\n{log.name}:\n{log.read_text()[-1500:]}" for log in self.folder.glob("*.log")))

    def pods(self, count):
        self.until(lambda: len(self.cluster.get("pods")["items"]) == count)
        return {pod["metadata"]["name"]: pod for pod in self.cluster.get("pods")["items"]}

    def mount_config(self, pod):
        mounts = {mount["name"]: mount["mountPath"] for mount in pod["spec"]["containers"][0]["volumeMounts"]}
        for volume in pod["spec"]["volumes"]:
            folder = self.image / mounts[volume["name"]].lstrip("/")
            folder.mkdir(exist_ok=True)
            if "configMap" in volume:
                for name, text in self.cluster.get("configmap", volume["configMap"]["name"])["data"].items():
                    (folder / name).write_text(text)
            if "secret" in volume:
                for name, text in self.cluster.get("secret", volume["secret"]["secretName"])["data"].items():
                    (folder / name).write_bytes(base64.b64decode(text))

    def start_broker(self):
        """In place of the one that the manifest names."""
        password = secrets.token_hex()
        support.run(PASSWD, "-c", "-b", self.folder / "users", "cameras", password).check_returncode()
        self.broker = Broker(self, f"password_file {self.folder}/users")
        self.cluster.kubectl("create", "secret", "generic", "multi-camera-mqtt", f"--from-literal=password={password}")
        statefulset = self.manifests / "statefulset.yaml"
        statefulset.write_text(re.sub(r"--broker=\S+", f"--broker={self.broker.uri}", statefulset.read_text()))

    def run_pod(self, pod):
        name, (container,) = pod["metadata"]["name"], pod["spec"]["containers"]
        address = f"{self.network}.{1 + int(name.rsplit('-', 1)[1])}"
        variables = {
            entry["name"]: entry.get("value")
            or pod["metadata"]["labels"][entry["valueFrom"]["fieldRef"]["fieldPath"].split("'")[1]]
            for entry in container["env"]
        }

        def localise(text):
            text = re.sub(r"\$\((\w+)\)", lambda found: variables[found[1]], text)
            return re.sub(r"(^|=)/", rf"\1{self.image}/", text).replace("[::]", address)

        command = json.loads(re.search(r"(?m)^ENTRYPOINT (.*)", (EXAMPLE / "Containerfile").read_text())[1])
        environment = os.environ | {key: localise(value) for key, value in variables.items()}
        del environment["VK_LOADER_DRIVERS_DISABLE"]  # lavapipe stands for the GPU
        with (self.folder / f"{name}.jsonl").open("w") as output, (self.folder / f"{name}.log").open("w") as log:
            command += ["--set=decoder=yolo", *map(localise, container["args"])]
            self.workers[name] = self.spawn(command, stdout=output, stderr=log, env=environment)
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        for probe in "startupProbe", "readinessProbe", "livenessProbe":
            get = container[probe]["httpGet"]
            self.until(lambda get=get: fetch(f"{address}:{ports[get['port']]}", get["path"]))
        status = {"phase": "Running", "podIP": address, "conditions": [{"type": "Ready", "status": "True"}]}
        self.cluster.kubectl("patch", "pod", name, "--subresource=status", "--patch", json.dumps({"status": status}))

    def start_prometheus(self):
        self.prometheus = free_address()
        config = (EXAMPLE / "prometheus.yml").read_text().replace(": 5s", ": 1s")
        config = config.replace("- role: pod\n", f"- role: pod\n        kubeconfig_file: {self.cluster.config}\n")
        (self.folder / "prometheus.yml").write_text(config)
        options = f"--config.file={self.folder}/prometheus.yml", f"--storage.tsdb.path={self.folder}/data"
        with (self.folder / "prometheus.log").open("w") as log:
            self.spawn([PROMETHEUS, *options, f"--web.listen-address={self.prometheus}"], stderr=log)

    def query(self, text):
        return [found["metric"] for found in query_prometheus(self.prometheus, text)]

    def owners(self, wanted, pods):
        """Waits until Prometheus sees these pods work on just these cameras, each camera in one pod."""

        def look():
            found = self.query("xpu_stream_frames_total > 0")
            owners = {labels["stream"]: labels["instance"] for labels in found}
            return len(found) == len(wanted) and set(owners) == wanted and set(owners.values()) == set(pods) and owners

        return self.until(look)

    def events(self, pod, kind):
        lines = map(json.loads, (self.folder / f"{pod}.jsonl").read_text().split("\n")[:-1])
        return sorted(line["stream"] for line in lines if line["event"] == kind)

    def assert_privileges_are_refused(self, pod):
        """So the pods were admitted by the restricted level, and not for want of it."""
        copy = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "copy"}, "spec": pod["spec"]}
        path = self.folder / "copy.json"
        path.write_text(json.dumps(copy))
        create = "create", "--dry-run=server", "--filename", path
        self.cluster.kubectl(*create)
        for right, wrong in ('"runAsUser": 65532', '"runAsUser": 0'), ('"drop": ["ALL"]', '"drop": []'):
            path.write_text(json.dumps(copy).replace(right, wrong))
            self.assertRegex(self.cluster.run(*create).stderr, 'Forbidden.*violates PodSecurity "restricted')

    def test_pods_share_the_cameras_through_a_kill_and_growth(self):
        _, port = self.serve()
        listed = (f"{camera} rtsp://127.0.0.1:{port}/white door.zones\n" for camera in CAMERAS)
        (self.manifests / "cameras.txt").write_text("".join(listed))
        self.start_broker()
        restricted = (f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn"))
        self.cluster.kubectl("label", "namespace", "default", *restricted)
        apply = "apply", "--validate=strict", "--kustomize", self.manifests
        self.cluster.kubectl(*apply)
        pods = self.pods(3)
        self.assert_privileges_are_refused(pods["multi-camera-0"])
        self.start_prometheus()
        selector = self.cluster.get("service", "multi-camera")["spec"]["selector"]
        for pod in pods.values():
            self.assertLessEqual(selector.items(), pod["metadata"]["labels"].items())
            self.assertEqual(pod["spec"]["containers"][0]["resources"]["requests"]["amd.com/gpu"], "1")
        self.mount_config(pods["multi-camera-0"])
        for pod in pods.values():
            self.run_pod(pod)
        before = self.owners(CAMERAS, pods)

        victim = "multi-camera-1"
        self.workers[victim].kill()
        self.until(lambda: [labels["instance"] for labels in self.query("up == 0")] == [victim])
        others = {camera: pod for camera, pod in before.items() if pod != victim}
        self.assertEqual(self.owners(set(others), others.values()), others)
        self.cluster.kubectl("delete", "pod", victim)
        replacement = self.pods(3)[victim]
        self.assertNotEqual(replacement["metadata"]["uid"], pods[victim]["metadata"]["uid"])
        self.run_pod(replacement)
        self.assertEqual(self.owners(CAMERAS, pods), before)

        statefulset = self.manifests / "statefulset.yaml"
        statefulset.write_text(statefulset.read_text().replace("replicas: 3", "replicas: 4"))
        self.cluster.kubectl(*apply)
        pods = self.pods(4)
        self.assertEqual(len({pod["metadata"]["labels"]["controller-revision-hash"] for pod in pods.values()}), 1)
        self.mount_config(pods["multi-camera-3"])
        self.run_pod(pods["multi-camera-3"])
        after = self.owners(CAMERAS, pods)
        moved = {camera for camera in CAMERAS if after[camera] != before[camera]}
        print(f"{len(moved)} of {len(CAMERAS)} cameras moved")
        self.assertEqual({after[camera] for camera in moved}, {"multi-camera-3"})
        self.assertLess(len(moved), len(CAMERAS) / 2)

        for name, worker in self.workers.items():
            stopped = set(re.findall(r"(\w+): stopped", (self.folder / f"{name}.log").read_text()))
            self.assertEqual(stopped, {camera for camera in moved if before[camera] == name})
            share = {camera for camera in CAMERAS if after[camera] == name}
            self.until(lambda name=name, share=share: share <= set(self.events(name, "zone-enter")))
            worker.terminate()
            self.assertEqual(worker.wait(cameras.PATIENCE), 0)
            self.assertEqual(self.events(name, "track-end"), self.events(name, "track-start"))
            self.assertEqual(self.events(name, "zone-exit"), self.events(name, "zone-enter"))
            for line in (self.folder / f"{name}.jsonl").read_text().splitlines():
                self.until(lambda line=line: line in self.broker.heard(f"cameras/{json.loads(line)['stream']}"))


if __name__ == "__main__":
    support.main()
