"""xpufilter's pixels, against NumPy, videoconvert and ONNX Runtime."""

import re
import shutil

import numpy as np
import onnxruntime
import support
from onnx.helper import make_node
from PIL import Image

GRAPHS = support.TOP / "examples" / "graphs"
RGB_FORMATS = "RGBA BGRA ARGB ABGR RGBx BGRx xRGB xBGR RGB BGR"
YUV_FORMATS = "NV12 NV21 I420 YV12 P010_10LE YUY2 UYVY Y42B Y444"
random = np.random.default_rng(0)


def noise(height, width):
    return np.dstack([random.integers(0, 256, (height, width, 3), np.uint8), np.full((height, width), 255, np.uint8)])


def bilinear(picture, height, width):
    for axis, size in enumerate((height, width)):
        at = ((np.arange(size) + 0.5) * picture.shape[axis] / size - 0.5).clip(0, picture.shape[axis] - 1)
        part = (at % 1).reshape((-1,) + (1,) * (picture.ndim - 1 - axis))
        picture = picture.take(at.astype(int), axis) * (1 - part) + picture.take(np.ceil(at).astype(int), axis) * part
    return picture


def shifted(picture, x, y):
    rows, columns = (np.clip(np.arange(n) + step, 0, n - 1) for n, step in zip(picture.shape, (y, x), strict=False))
    return picture[rows][:, columns]


def infer(model, pixels):
    """From and to pixels of [height, width, channels]."""
    x = pixels.transpose(2, 0, 1)[None].astype("f") / 255
    session = onnxruntime.InferenceSession(model)
    return session.run(None, {session.get_inputs()[0].name: x})[0][0].transpose(1, 2, 0).clip(0, 1) * 255


class FilterTest(support.TestCase):
    def line(self, picture, elements):
        picture.tofile(self.folder / "in.raw")
        kind = "rgba" if picture.ndim == 3 else "gray8"
        parse = f"rawvideoparse format={kind} width={picture.shape[1]} height={picture.shape[0]}"
        return f"filesrc location={self.folder}/in.raw ! {parse} ! {elements}"

    def filtered(self, picture, elements, size=None, result=None, **environment):
        kind = result or ("RGBA" if picture.ndim == 3 else "GRAY8")
        line = f"{self.line(picture, elements)} ! video/x-raw,format={kind} ! filesink location={self.folder}/out.raw"
        done = support.run("gst-launch-1.0", "-m", *line.split(), **environment)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.log = done.stdout
        return np.fromfile(self.folder / "out.raw", np.uint8).reshape(*(size or picture.shape[:2]), -1).astype(float)

    def assert_near(self, got, wanted, levels=1.0):
        self.assertLessEqual(np.abs(got[..., : wanted.shape[2]] - wanted).max(), levels)

    def test_every_format_is_written_as_the_formula_gives(self):
        y, x = np.mgrid[:19, :37]
        ramps = np.dstack([60 + 2 * x, 200 - 2 * y, 90 + x + y, 255 + 0 * x]).astype(np.uint8)
        luma = ramps[..., :3] @ np.array([[0.299], [0.587], [0.114]])
        chroma = 128 + (ramps[..., [2, 0]] - luma) / [1.772, 1.402] * 224 / 255
        for name in RGB_FORMATS.split():
            with self.subTest(name):
                got = self.filtered(ramps, f"xpufilter ! video/x-raw,format={name} ! videoconvert")
                self.assert_near(got, ramps, 0)
        self.assert_near(self.filtered(ramps, "xpufilter", (19, 40), "GRAY8")[:, :37], luma, 0.6)
        for name in YUV_FORMATS.split():
            with self.subTest(name):  # videoconvert only unpacks here. Its own matrix is some levels off.
                line = f"xpufilter ! video/x-raw,format={name},colorimetry=bt601 ! videoconvert dither=none"
                width = 36 if name == "UYVY" else 37  # It crashes on an odd one.
                got = self.filtered(ramps[:, :width], line, result="AYUV,colorimetry=bt601")
                self.assert_near(got[..., 1:2], 16 + luma[:, :width] * 219 / 255, 1)
                self.assert_near(got[..., 2:], chroma[:, :width], 0.6 if name == "Y444" else 2)

    def test_scaling_without_antialiasing_is_bilinear_and_device_frames_pass_between_elements(self):
        picture = noise(31, 45)
        for height, width in (1, 1), (10, 15), (64, 50):
            line = "xpufilter ! video/x-raw(memory:XpuMemory),format=BGRA ! xpufilter antialias=false"
            line += f" ! video/x-raw,width={width},height={height} ! identity"
            self.assert_near(self.filtered(picture, line, (height, width)), bilinear(picture, height, width), 0.6)

    def upscaler(self, size, baked):
        """Three 3x3 convolutions and a pixel shuffle, which may have its size baked in."""
        nodes = [make_node("Conv", [f"t{i}" if i else "x", f"w{i}"], [f"t{i + 1}"], pads=[1] * 4) for i in range(3)]
        constants = {
            f"w{i}": np.random.default_rng(i).uniform(0, 2 / 9 / a, (b, a, 3, 3)).astype("f")
            for i, (a, b) in enumerate([(3, 4), (4, 4), (4, 12)])
        }
        if baked:
            nodes.append(make_node("Reshape", ["t3", "size"], ["t4"]))
        nodes.append(make_node("DepthToSpace", [nodes[-1].output[0]], ["y"], blocksize=2))
        constants |= {"size": [1, 12, *size]} if baked else {}
        return support.save_model(self.folder / f"{size[0]}{baked}.onnx", nodes, [1, 3, *size], constants)

    def test_model_gives_the_whole_frame_s_result_whatever_size_it_has(self):
        picture, dynamic = noise(45, 70), self.upscaler(["h", "w"], False)
        wanted = infer(dynamic, picture[..., :3])
        for model, size in (
            (dynamic, "70x45"),
            (self.upscaler([24, 32], False), "70x45"),
            (self.upscaler([24, 32], True), "32x24"),
        ):
            with self.subTest(model):
                self.assert_near(self.filtered(picture, f"xpufilter model-file={model}", (90, 140)), wanted, 0.7)
                self.assertEqual(re.findall(r"input-size=\(string\)(\w+)", self.log), [size])

    def test_model_that_sees_everything_gets_the_frame_resized(self):
        nodes = [
            make_node("Flatten", ["x"], ["all"]),
            make_node("MatMul", ["all", "w"], ["flat"]),
            make_node("Reshape", ["flat", "size"], ["y"]),
        ]
        weights = random.uniform(0, 1, (192, 64)).astype("f") ** 20
        model = support.save_model(
            self.folder / "depth.onnx", nodes, [1, 3, 8, 8], {"w": weights / 5, "size": [1, 1, 8, 8]}
        )
        picture = noise(30, 20)
        small = np.dstack(
            [Image.fromarray(np.float32(picture[..., i])).resize((8, 8), Image.BILINEAR) for i in range(3)]
        )
        wanted = bilinear(infer(model, small / 2) * 2, 30, 20) / 2 + 10
        self.assert_near(
            self.filtered(picture, f"xpufilter model-file={model} output-mean=10 output-std=127.5"), wanted.repeat(3, 2)
        )

    def test_modelinfo_gives_what_the_properties_leave_unset(self):
        double = [make_node("Add", ["x", "x"], ["y"])]
        model, picture = support.save_model(self.folder / "twice.onnx", double, [1, 3, 8, 8]), noise(8, 8)
        info = "[modelinfo]\nversion=1.0\nxpu-version=1.0\nxpu-mean=100\n"
        (self.folder / "twice.onnx.modelinfo").write_text(info)
        (self.folder / "g.xpu").write_text("version 1\nmodel twice.onnx input output")
        for setting, mean in (
            (f"model-file={model}", 100),
            (f"graph-file={self.folder}/g.xpu", 100),
            (f"model-file={model} mean=50", 50),
        ):
            self.assert_near(
                self.filtered(picture, f"xpufilter {setting}"), (2.0 * picture[..., :3] - mean).clip(0, 255)
            )

    def test_luma_model_keeps_the_colours(self):
        model = support.save_model(
            self.folder / "luma.onnx", [make_node("Mul", ["x", "k"], ["y"])], [1, 1, 8, 8], {"k": np.float32(0.9)}
        )
        picture = noise(12, 20)
        wanted = picture[..., :3] - 0.1 * picture[..., :3] @ np.array([[0.299], [0.587], [0.114]])
        self.assert_near(self.filtered(picture, f"xpufilter model-file={model}"), wanted.clip(0, 255))

    @support.needs_data
    def test_720p_becomes_2160p_with_no_seams(self):
        model = support.DATA / "models/espcn_x3.onnx"
        picture = np.array(Image.open(support.DATA / "media/dog.jpg").convert("L").resize((1280, 720)))
        got = self.filtered(picture, f"xpufilter model-file={model} output-std=255", (2160, 3840))
        for top, left in (0, 0), (300, 280), (320, 590), (496, 1056):  # the middle two lie across any halves
            wanted = infer(model, picture[top : top + 224, left : left + 224, None])
            self.assert_near(got[3 * top + 15 : 3 * top + 657, 3 * left + 15 : 3 * left + 657], wanted[15:-15, 15:-15])

    def test_effects_follow_the_matte_and_the_strength(self):
        red = make_node("Slice", ["x", "zero", "one", "one"], ["y"])
        model = support.save_model(self.folder / "red.onnx", [red], [1, 3, 40, 60], {"zero": [0], "one": [1]})
        picture, beach = noise(40, 60), noise(40, 100)
        picture[..., 0] = np.repeat([255, 128, 0], 20)
        Image.fromarray(beach).save(self.folder / "beach.png")
        background, line = 1 - picture[..., :1] / 255, f"xpufilter model-file={model} effect="
        alpha = self.filtered(picture, line + "alpha strength=0.5")
        self.assert_near(alpha, np.dstack([picture[..., :3], 255 - 127.5 * background]))
        replaced = self.filtered(picture, f"{line}background-replace background-file={self.folder}/beach.png")
        self.assert_near(replaced, picture * (1 - background) + beach[:, 20:80] * background)
        self.assert_near(self.filtered(picture, line + "background-blur strength=0"), picture, 0)
        blurred = self.filtered(picture, line + "background-blur")
        self.assert_near(blurred[:, :20], picture[:, :20], 0)
        self.assertLess(blurred[:, 40:, 1].std(), picture[:, 40:, 1].std() / 4)

    def test_example_graphs(self):
        picture = noise(20, 28)
        luma = picture[..., :3] @ np.array([[0.299], [0.587], [0.114]])
        across = sum(w * (shifted(luma, 1, i) - shifted(luma, -1, i)) for i, w in ((-1, 1), (0, 2), (1, 1)))
        down = sum(w * (shifted(luma, i, 1) - shifted(luma, i, -1)) for i, w in ((-1, 1), (0, 2), (1, 1)))
        for disabled in "", "fusion":
            got = self.filtered(
                picture,
                f"xpufilter graph-file={GRAPHS}/sobel.xpu params=p,gain=0.5",
                GST_XPU_DISABLE=f"onnxruntime,{disabled}",
            )
            self.assert_near(got, (np.hypot(across, down) * [0.2, 0.5, 0.3]).clip(0, 255))
        weights = {i: np.exp(-(i**2) / 2 / 1.5**2) for i in range(-4, 5)}
        blurred = (
            sum(a * b * shifted(picture, x, y) for x, a in weights.items() for y, b in weights.items())
            / sum(weights.values()) ** 2
        )
        self.assert_near(
            self.filtered(picture, f"xpufilter graph-file={GRAPHS}/blur.xpu params=p,sigma=1.5", LC_ALL="de_DE.UTF-8"),
            blurred,
        )
        shutil.copytree(GRAPHS, self.folder / "graphs")
        model = shutil.copy(self.upscaler(["h", "w"], False), self.folder / "graphs/upscaler.onnx")
        around = sum(shifted(picture.astype(float), x, y) for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1))) / 4
        got = self.filtered(picture, f"xpufilter graph-file={self.folder}/graphs/sharpen-upscale.xpu", (40, 56))
        self.assert_near(got, infer(model, (1.5 * picture - 0.5 * around)[..., :3]))

    def test_graph_ends_in_a_decoder_whose_boxes_are_the_frame_s(self):
        """The one box is as sure as the model's input is bright."""
        rows = np.zeros((1, 5, 84), "f")
        rows[0, :, 5] = 32, 24, 20, 10, 1
        nodes = [make_node("ReduceMax", ["x"], ["most"], keepdims=0), make_node("Mul", ["most", "mask"], ["score"])]
        mask = np.zeros_like(rows)
        mask[0, 4, 5], rows[0, 4, 5] = 1, 0
        nodes.append(make_node("Add", ["rows", "score"], ["y"]))
        model = support.save_model(self.folder / "m.onnx", nodes, [1, 3, 64, 64], {"rows": rows, "mask": mask})
        (self.folder / "g.xpu").write_text(
            f"version 1\nframe output 10x30\nkernel {GRAPHS}/tint.glsl input output tint=0.75"
        )
        infer = f"xpuinfer graph-file={self.folder}/g.xpu model-file={model} decoder=yolo"
        (frame,) = self.frames(self.line(np.full((64, 128, 4), 255, np.uint8), infer))
        self.assertEqual(frame["objects"], [{"label": "0", "confidence": 0.75, "box": [44, 6, 40, 20]}])

    def write_graph(self, text, encoding="utf-8"):
        (self.folder / "my kernel.glsl").write_text(
            "#pragma xpu in buffer float means\n#pragma xpu out frame b\n"
            "vec4 pixel(vec4 c, ivec2 at) { return vec4(means_read(0u), means_read(1u), means_read(2u), 1.0); }\n"
        )
        (self.folder / "bad.glsl").write_text("#pragma xpu out frame b\n\nvoid main() { oops; }\n")
        support.save_model(
            self.folder / "mean.onnx", [make_node("ReduceMean", ["x"], ["y"], axes=[2, 3])], [1, 3, 4, 4]
        )
        (self.folder / "g.xpu").write_bytes(text.encode(encoding))
        return f"xpufilter graph-file={self.folder}/g.xpu"

    def test_graph_with_tensors_as_windows_saves_it(self):
        picture = noise(8, 8)
        text = "# caf\u00e9's\r\nversion 1\r\n\r\nframe half\t0.5 # it's small\r\n"
        text += "copy input half\r\nmodel mean.onnx half m gives=tensors\r\n"
        text += 'frame output 3x2\r\nkernel "my kernel.glsl" m output'
        for encoding in "utf-8-sig", "utf-16":
            line = self.write_graph(text, encoding) + " antialias=false"
            self.assert_near(self.filtered(picture, line, (2, 3)), picture.mean((0, 1), keepdims=True))

    def test_faults_name_the_file_and_the_line(self):
        for text, message in (
            ("copy input output", "g.xpu:1: a graph file begins with the line: version 1"),
            ("version 2", "g.xpu:1: version 2 needs a newer gst-xpu"),
            ("version 1\n\nkernal a", 'g.xpu:3: "kernal" is not one of kernel, model'),
            ("version 1\nkernel 'a b", "g.xpu:2: a quote is not closed"),
            ("version 1\nkernel absent.glsl a", "absent.glsl: cannot be opened"),
            ("version 1\nkernel bad.glsl output", "bad.glsl:3: error: 'oops'"),
            ("version 1\nframe a", "g.xpu:2: the form is: frame NAME SIZE"),
            ("version 1\nbuffer m 12\nkernel 'my kernel.glsl' m input", 'g.xpu:3: the frame "input" is upstream'),
            ("version 1\nframe a 0,5", 'g.xpu:2: "0,5" is neither'),
            ("version 1\nframe a 1\ncopy a output", 'g.xpu:3: the frame "a" is read before'),
            ("version 1\ncopy input a", 'g.xpu:2: the file ends, and nothing has written the frame "output"'),
            ("version 1\nframe output 1\nkernel 'my kernel.glsl' input output", "means takes a buffer, not a frame"),
            ("version 1\nmodel mean.onnx input output", "mean.onnx: gives no picture"),
            ("version 1\nmodel mean.onnx input output stb=2", 'g.xpu:2: a model has no option "stb"'),
        ):
            with self.subTest(text):
                self.assert_refused(self.line(noise(8, 8), self.write_graph(text)), message)
        for settings, message in (
            ("effect=alpha", "an effect needs a model"),
            (f"model-file={self.folder}/mean.onnx effect=alpha", "gives no matte"),
            (
                f"model-file={self.folder}/mean.onnx effect=background-replace background-file={self.folder}/g.xpu",
                "g.xpu: cannot be decoded",
            ),
            (
                f"graph-file={GRAPHS}/blur.xpu params=p,sigam=1",
                'no parameter "sigam". The parameters are: axis, sigma.',
            ),
        ):
            self.assert_refused(self.line(noise(8, 8), f"xpufilter {settings}"), message)


if __name__ == "__main__":
    support.main()
