"""A small meson project takes gst-xpu from a git URL, with every optional feature off."""

import os
import re
import shutil

import numpy as np
import support

PROJECT = """project('app', 'c', default_options: ['c_std=c11', 'default_library=static'])
executable('two-kernels', 'two-kernels.c', dependencies: dependency('gstreamer-xpu-1.0'))
"""


class SubprojectTest(support.TestCase):
    def succeed(self, *command):
        done = support.run(*command)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def publish(self):
        """The working tree, so that what is not committed yet is tested too."""
        repository = self.folder / "gst-xpu.git"
        git = "git", f"--git-dir={repository}", f"--work-tree={support.TOP}"
        self.succeed("git", "init", "--bare", "--initial-branch=main", repository)
        self.succeed(*git, "add", "--all")
        self.succeed(
            *git, "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "--no-gpg-sign", "-mAll"
        )
        return repository.as_uri()

    def test_application_and_elements_run(self):
        app, build = self.folder / "app", self.folder / "build"
        (app / "subprojects").mkdir(parents=True)
        (app / "meson.build").write_text(PROJECT)
        shutil.copy(support.TOP / "examples/library/two-kernels.c", app)
        wrap = re.search(r"(?s)```ini\n(.*?)```", (support.TOP / "docs/installing.md").read_text())[1]
        (app / "subprojects/gst-xpu.wrap").write_text(wrap.replace("URL", self.publish()))
        del os.environ["GST_PLUGIN_PATH"]
        os.environ["GST_REGISTRY"] = str(self.folder / "registry")
        options = "--buildtype=plain", "--werror", "--auto-features=disabled", "--force-fallback-for=gst-xpu"
        self.succeed(support.TOP / "tools/dev/quick-setup", build, app, *options)
        self.succeed("meson", "compile", "-C", build)
        self.assertIn("from 77: bin 8 has 6250", self.succeed(build / "two-kernels"))

        built = build / "subprojects" / "gst-xpu"
        self.assertNotRegex(self.succeed("ldd", built / "plugins/xpu/libgstxpu.so"), "soup|pango|turbojpeg|xrt")
        self.assertEqual([*built.rglob("*.typelib"), *built.rglob("*xrt*.so")], [])
        model, labels, picture = support.save_dog_finder(self.folder)
        launch = "meson", "devenv", "-C", build, "gst-launch-1.0"
        line = f"filesrc location={picture} ! pngdec ! xpuinfer model-file={model} labels-file={labels}"
        self.succeed(*launch, *f"{line} ! xpuoverlay ! video/x-raw,format=RGB ! filesink location=out.raw".split())
        rows, columns = np.fromfile(build / "out.raw", np.uint8).reshape(128, 128, 3).any(2).nonzero()
        np.testing.assert_allclose([columns.min(), rows.min(), columns.max(), rows.max()], [44, 22, 83, 41], atol=2)
        refused = support.run(*launch, "xpuruntime", "metrics-address=127.0.0.1:9464", "fakesrc", "!", "fakesink")
        self.assertIn("built without libsoup", refused.stderr)


if __name__ == "__main__":
    support.main()
