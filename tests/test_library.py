"""What is installed for applications, and the examples that use it: test_library.py BUILD_FOLDER"""

import re
import shutil
import sys
import unittest
from pathlib import Path

import support

BUILD = Path(sys.argv.pop(1))
LIBRARY = support.TOP / "gst-libs" / "gst" / "xpu"
COMPLETION = Path("/usr/share/bash-completion/bash_completion")


class LibraryTest(support.TestCase):
    def test_installed_copy_builds_and_runs_the_example(self):
        done = support.run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", self.folder)
        self.assertEqual(done.returncode, 0, done.stderr)
        (description,) = self.folder.rglob("gstreamer-xpu-1.0.pc")
        (prefix,) = self.folder.rglob("include")
        options = f"--define-variable=prefix={prefix.parent}", "--cflags", "--libs", "gstreamer-xpu-1.0"
        flags = support.run("pkg-config", *options, PKG_CONFIG_PATH=str(description.parent)).stdout.split()
        flags += support.run("pkg-config", "--cflags", "gstreamer-1.0").stdout.split()
        program = self.folder / "program"
        for header in prefix.rglob("*.h"):
            for compiler in ["cc", "-xc"], ["c++", "-xc++"]:
                source = self.folder / "alone"
                source.write_text(f"#include <gst/xpu/{header.name}>\n")
                done = support.run(*compiler, "-fsyntax-only", "-Wall", "-Wextra", "-Werror", source, *flags)
                self.assertEqual(done.returncode, 0, done.stderr)
        done = support.run("cc", support.TOP / "examples/library/two-kernels.c", "-o", program, *flags)
        self.assertEqual(done.returncode, 0, done.stderr)
        done = support.run(program, LD_LIBRARY_PATH=str(description.parent.parent))
        self.assertEqual(done.stdout, "from 0: bin 0 has 6250\nfrom 77: bin 8 has 6250\nfrom 154: bin 15 has 3750\n")

    def test_public_symbols_are_those_of_the_headers(self):
        symbols = support.run("nm", "-D", "--defined-only", BUILD / "gst-libs/gst/xpu/libgstxpu-1.0.so").stdout
        headers = "".join(path.read_text() for path in LIBRARY.glob("gstxpu*.h"))
        declared = set(re.findall(r"\b(gst_xpu_\w+)\(", headers)) | {"gst_xpu_runtime_get_type"}
        self.assertEqual(set(re.findall(r"(\w+)@@GSTXPU_1.0", symbols)), declared)

    @unittest.skipUnless(shutil.which("strace"), "strace is not installed")
    def test_scanning_and_inspecting_the_plugin_open_no_device(self):
        def opened(*command):
            trace = self.folder / "trace"
            only_ours = {"GST_PLUGIN_SYSTEM_PATH": "", "GST_REGISTRY": str(self.folder / "registry")}
            done = support.run("strace", "--follow-forks", "--trace=%file", "--output", trace, *command, **only_ours)
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertIn("libgstxpu", trace.read_text())
            return re.findall(
                r"/dev/(?:dri|accel|nvidia|dma_heap|udmabuf)|/sys/bus/pci|icd\.d|xrt\.so", trace.read_text()
            )

        self.assertEqual(opened("gst-inspect-1.0", "--print-all"), [])
        self.assertIn("icd.d", opened("gst-xpu-1.0", "doctor"))

    @unittest.skipUnless(COMPLETION.exists(), "bash-completion is not installed")
    def test_bash_completes_commands_options_and_values(self):
        script = """. "$1"; . "$2"; cd "$3"; COMP_LINE=$4 COMP_POINT=${#4}; read -ra COMP_WORDS <<<"${4//=/ = }"
            COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _gst_xpu gst-xpu-1.0; printf '%s\\n' "${COMPREPLY[@]}" """
        (self.folder / "a model.onnx").touch()
        (self.folder / "all").mkdir()
        for typed, offered in {
            "doc": ["doctor"],
            "doctor --re": ["--report"],
            "bench --pr": ["--precision=", "--profile", "--provider-options=", "--provider="],
            "bench --precision=fp": ["fp16", "fp32"],
            "run a": ["a model.onnx", "all"],
            "run --input-dir=a": ["all"],
        }.items():
            ours = support.TOP / "tools/gst-xpu/completion.bash"
            done = support.run("bash", "-c", script, "bash", COMPLETION, ours, self.folder, f"gst-xpu-1.0 {typed}")
            self.assertEqual(sorted(done.stdout.splitlines()), offered, done.stderr)

    def test_application_reads_detections_and_statistics(self):
        done = support.run(BUILD / "examples/library/detections", *support.save_dog_finder(self.folder))
        self.assertRegex(done.stdout, support.FOUND_DOG, done.stderr)


if __name__ == "__main__":
    support.main()
