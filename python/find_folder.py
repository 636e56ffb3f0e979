"""Prints where Python modules go for an installation's prefix: find_folder.py PREFIX

Meson's own answer is that of the virtual environment when it runs in one, and for /usr/local on Debian it is a folder
that Python does not search.
"""

import site
import sys
import sysconfig
from pathlib import Path

prefix = Path(sys.argv[1])
searched = [path for path in map(Path, site.getsitepackages([sys.base_prefix])) if path.parents[2] == prefix]
debians = [path for path in searched if path.name == "dist-packages"]
print([*debians, *searched, sysconfig.get_path("purelib", "posix_prefix", {"base": str(prefix)})][0])
