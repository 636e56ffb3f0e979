"""Talking to servers that the tests start on loopback."""

import contextlib
import functools
import http.server
import json
import os
import shutil
import socket
import threading
import urllib.parse
import urllib.request
from unittest import mock

PROMETHEUS = shutil.which("prometheus", path=f"{os.environ.get('XPU_TEST_UNPACKED')}/usr/bin:{os.environ['PATH']}")
open_url = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@contextlib.contextmanager
def serve_file(path):
    """Gives its web address, which programs started meanwhile reach with no proxy."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=path.parent)
    direct = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        mock.patch.dict(os.environ, direct, True),
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{path.name}"
        server.shutdown()


def fetch(address, path):
    with open_url(f"http://{address}{path}", timeout=60) as answer:
        return answer.read().decode()


def query_prometheus(address, text):
    return json.loads(fetch(address, "/api/v1/query?" + urllib.parse.urlencode({"query": text})))["data"]["result"]
