#!/usr/bin/env python3
"""Writes a C header with each text file as a string, so that map.glsl becomes MAP_GLSL.

embed.py HEADER FILE...
"""

import json
import sys
from pathlib import Path


def declare(path: Path) -> str:
    lines = "\n".join(json.dumps(line) for line in path.read_text(encoding="ascii").splitlines(keepends=True))
    name = path.name.upper().replace("-", "_").replace(".", "_")
    return f"static const char {name}[] __attribute__((unused)) =\n{lines};\n"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text("#pragma once\n" + "".join(declare(Path(name)) for name in sys.argv[2:]))
