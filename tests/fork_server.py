"""Runs the tool through fork-server.c, for the tests that run hundreds of small models."""

import atexit
import os
import subprocess
import threading

import support

PROGRAM = os.environ.get("XPU_TEST_FORK_SERVER")
this_thread = threading.local()


def run_tool(*arguments):
    """As support.run("gst-xpu-1.0", ...), but with no standard output."""
    command = ["gst-xpu-1.0", *map(str, arguments)]
    if not PROGRAM:
        return support.run(*command)
    if getattr(this_thread, "environment", None) != os.environ:
        this_thread.environment = dict(os.environ)
        this_thread.server = subprocess.Popen([PROGRAM], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        atexit.register(this_thread.server.communicate)
    print(*command, sep="\t", file=this_thread.server.stdin, flush=True)
    errors = ""
    for line in this_thread.server.stdout:
        text, is_last, status = line.partition("\0")
        errors += text
        if is_last:
            return subprocess.CompletedProcess(command, int(status), "", errors)
    raise RuntimeError(f"{PROGRAM} has ended: {errors}")
