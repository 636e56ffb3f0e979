"""Runs meson's tests and counts them: run_tests.py BUILD_FOLDER [SUITE...] [--build-least]"""

import json
import os
import subprocess
import sys
from pathlib import Path

NEEDS_HARDWARE = "gst-xpu:gpu"


def main(build: Path, suites: list[str], builds_least: bool) -> int:
    tests = json.loads(subprocess.check_output(["meson", "introspect", "--tests", build]))
    known = sorted({suite.split(":")[1] for test in tests for suite in test["suite"]})
    if unknown := set(suites) - set(known):
        print(f"dev: there is no suite {min(unknown)}. The suites are: {', '.join(known)}.", file=sys.stderr)
        return 2
    log = build / "meson-logs" / "testlog.json"
    log.unlink(missing_ok=True)
    command = ["meson", "test", "-C", str(build), "--print-errorlogs", *(f"--suite={suite}" for suite in suites)]
    # meson builds what any test needs, unless it is also given names.
    status = subprocess.call([*command, "*"] if builds_least else command)
    passed = failed = skipped = 0
    results = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
    print("The slowest tests:")
    for result in sorted(results, key=lambda result: -result["duration"])[:10]:
        print(f"{result['duration']:6.0f} s  {result['name']}")
    for result in results:
        if result["result"] == "OK":
            passed += 1
        elif result["result"] != "SKIP":
            failed += 1
        else:
            output = result["stdout"] + result.get("stderr", "")
            print(f"{result['name']}:", next((line for line in output.splitlines() if "kipped" in line), "skipped"))
            if os.environ.get("CI") and NEEDS_HARDWARE not in result["name"]:
                failed += 1
            else:
                skipped += 1
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return 1 if status or failed else 0


if __name__ == "__main__":
    names = [word for word in sys.argv[2:] if word != "--build-least"]
    sys.exit(main(Path(sys.argv[1]), names, "--build-least" in sys.argv))
