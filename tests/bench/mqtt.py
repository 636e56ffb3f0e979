#!/usr/bin/env python3
"""The CPU time and memory of publishing lines at QoS 1 to a Mosquitto on loopback: mqtt.py [COUNT...]

The lines are xpujson's, for frames of one pixel. The row for fakesink is what making them costs, and the peer is
mosquitto_pub with the same lines. The memory is the peak of the whole process.
"""

import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import support
from broker import Broker


def measure(name, count, command, **options):
    reporter = (
        "import os, sys; use = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0); assert not use[1]"
    )
    reporter += "; print(use[2].ru_utime + use[2].ru_stime, use[2].ru_maxrss)"
    done = subprocess.run([sys.executable, "-Sc", reporter, *command], stdout=subprocess.PIPE, check=True, **options)
    seconds, kib = map(float, done.stdout.split())
    print(f"{name:14} {count:8} lines {1e6 * seconds / count:7.1f} us each {kib / 1024:6.1f} MiB")


def main():
    test = support.TestCase()
    test.setUp()
    try:
        broker = Broker(test, start=False)
        broker.start()
        for count in map(int, sys.argv[1:] or [10_000, 100_000]):
            launch = f"gst-launch-1.0 -fq videotestsrc num-buffers={count} ! video/x-raw,format=GRAY8,width=1,height=1"
            launch += " ! xpujson name=j ! fakesink j.json !"
            measure("fakesink", count, f"{launch} fakesink".split())
            measure("xpumqttsink", count, f"{launch} xpumqttsink uri={broker.uri} topic=t".split())
            support.run(*f"{launch} filesink location={test.folder}/lines".split()).check_returncode()
            with (test.folder / "lines").open() as lines:
                measure(
                    "mosquitto_pub", count, broker.client("mosquitto_pub", "-t", "t", "-l"), stdin=lines, timeout=60
                )
    finally:
        test.doCleanups()


if __name__ == "__main__":
    main()
