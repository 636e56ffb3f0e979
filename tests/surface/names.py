"""Lists the public names that abidw does not see, by asking the built product. Each promise is one line."""

import re
from xml.etree import ElementTree

import gi
import numpy as np
import support
from loopback import fetch, free_address
from onnx.helper import make_node

gi.require_version("Gst", "1.0")
from gi.repository import GObject, Gst

GIR = "{http://www.gtk.org/introspection/core/1.0}"
C = "{http://www.gtk.org/introspection/c/1.0}"
JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "list", dict: "object"}


def own_properties(element):
    return [spec for spec in element.list_properties() if spec.owner_type.name.startswith("GstXpu")]


def factories():
    list_features = Gst.Registry.get().get_feature_list_by_plugin
    return list_features("xpu") + list_features("xpumqtt")


def elements():
    for factory in factories():
        element, name = factory.create(), factory.get_name()
        yield f"element {name}"
        for pad in factory.get_static_pad_templates():
            yield f"pad {name}.{pad.name_template} {pad.direction.value_nick} {pad.presence.value_nick}"
        for spec in own_properties(element):
            subject, value = f"property {name}.{spec.name}", element.get_property(spec.name)
            if spec.value_type.is_a(GObject.TYPE_ENUM):
                value = value.value_nick
                for number, choice in spec.value_type.pytype.__enum_values__.items():
                    yield f"{subject} may be {choice.value_nick} ({number})"
            yield f"{subject} is a {spec.value_type.name}"
            if spec.flags & GObject.ParamFlags.WRITABLE:
                yield f"{subject} defaults to {round(value, 6) if isinstance(value, float) else value}"
            if spec.flags & Gst.PARAM_MUTABLE_PLAYING:
                yield f"{subject} can change while playing"


def fields(structure, path):
    for name in map(structure.nth_field_name, range(structure.n_fields())):
        kind = structure.get_field_type(name).name
        yield f"message {path}.{name} is a {kind}"
        if kind in ("GstStructure", "GstValueArray"):
            for inner in structure[name] if kind == "GstValueArray" else [structure[name]]:
                yield from fields(inner, f"{path}.{name}")


def metrics(text):
    for name, kind in re.findall(r"(?m)^# TYPE (\w+) (\w+)", text):
        yield f"metric {name} is a {kind}"
    for name, labels in re.findall(r"(?m)^(\w+)\{(.*)\}", text):
        for label, value in re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels):
            yield f"metric {name} has the label {label}" + (f"={value}" if label in ("stage", "reason") else "")


def messages_and_metrics(folder, frames, wanted):
    """A figure is left out until it has been measured, so this gathers until it has the wanted ones, or to the end.

    The pipeline copies its frames needlessly, so that there is a suggestion too.
    """
    address, lines = free_address(), set()
    pipeline = Gst.parse_launch(
        f"xpuruntime stats-interval=200 metrics-address={address} videotestsrc is-live=true num-buffers={frames}"
        " ! video/x-raw,format=RGB,width=64,height=48 ! identity drop-allocation=true"
        " ! xpuinfer name=infer ! xpufilter ! video/x-raw,format=RGBA ! fakesink"
    )
    pipeline.get_by_name("infer").props.model_file = str(support.save_dog_finder(folder)[0])
    pipeline.set_state(Gst.State.PLAYING)
    try:
        while not (wanted and wanted <= lines):
            message = pipeline.get_bus().timed_pop(Gst.CLOCK_TIME_NONE)
            if message.type == Gst.MessageType.ERROR:
                raise message.parse_error().gerror
            if message.type == Gst.MessageType.EOS:
                break
            if message.type == Gst.MessageType.ELEMENT:
                lines |= set(fields(message.get_structure(), message.get_structure().get_name()))
                lines |= set(metrics(fetch(address, "/metrics")))
    finally:
        pipeline.set_state(Gst.State.NULL)
    return lines


def keys(value, path):
    """A list's items all have the same path."""
    for item in value if isinstance(value, list) else [value]:
        for name, inner in item.items() if isinstance(item, dict) else ():
            if not name.isdigit():  # which is a region's number, and no key of ours
                yield f"json {path}.{name} has the type {JSON_TYPES[type(inner)]}"
            yield from keys(inner, f"{path}.{name}")


def json_keys(folder):
    """From a live pipeline that has every kind of result, for the frame and for its objects."""
    rows = np.zeros((1, 8, 84), "f")  # a YOLO head with one keypoint
    rows[0, :, :2] = np.transpose([(32, 16, 20, 10, 0.75, 32, 16, 1), (32, 48, 20, 10, 0.5, 32, 48, 1)])
    adding = [make_node("ReduceMin", ["x"], ["least"], keepdims=0), make_node("Add", ["rows", "least"], ["y"])]
    pose = {"task": "pose", "kpt_shape": "[1, 3]"}
    support.save_model(folder / "pose.onnx", adding, [1, 3, 64, 64], {"rows": rows}, metadata=pose)
    support.save_model(folder / "map.onnx", [make_node("Identity", ["x"], ["y"])], [1, 3, 8, 8])
    means = [make_node("ReduceMean", ["x"], ["y"], axes=[2, 3], keepdims=0)]
    support.save_model(folder / "means.onnx", means, [1, 3, 8, 8])
    segment, classify = "map.onnx decoder=segmentation", "means.onnx decoder=classifier threshold=0"
    models = ["pose.onnx max-detections=1", "means.onnx decoder=none"]
    models += [
        f"{model} inference-region={region}"
        for model in (segment, segment, classify)
        for region in ("full-frame", "roi-list")
    ]
    line = "videotestsrc is-live=true num-buffers=3 pattern=black ! video/x-raw,width=64,height=64"
    line += "".join(f" ! xpuinfer qos=false model-file={folder}/{model}" for model in models) + " ! xputrack min-hits=1"
    line += f" ! xpujson location={folder}/frame include-tensors=true"
    line += f" ! xpujson location={folder}/track emit=tracks ! fakesink"
    done = support.run("gst-launch-1.0", *line.split())
    if done.returncode:
        raise RuntimeError(done.stderr)
    for kind in "frame", "track":
        yield from keys(support.read_lines(folder / kind), kind)


def commands():
    """Each command of the tool, and its options."""
    return {
        command: re.findall(r"(?m)^  (--[a-z-]+=?)", support.run("gst-xpu-1.0", command, "--help").stdout)
        for command in re.findall(r"(?m)^  ([a-z]+) ", support.run("gst-xpu-1.0", "--help").stdout)
    }


def flags():
    for command, options in commands().items():
        yield f"command {command}"
        yield from (f"command {command} {option}" for option in options)
    for option in re.findall(r"(?m)^option\('(\w+)'", (support.TOP / "meson.options").read_text()):
        yield f"meson option {option}"


def bindings(gir):
    """Constants, and who owns what: the binary holds neither."""
    namespace = ElementTree.parse(gir).find(f"{GIR}namespace")
    for parent in namespace.iter():
        for node in parent:
            name = node.get(f"{C}identifier")
            if node.tag in (f"{GIR}member", f"{GIR}constant"):
                yield f"constant {name or node.get(f'{C}type')} is {node.get('value')}"
            elif name and node.get("introspectable") != "0":
                result = node.find(f"{GIR}return-value").get("transfer-ownership")
                yield f"binding {parent.get('name')}.{node.get('name')} is {name}, with transfer {result}"


def list_all(gir, folder, frames, expected=()):
    Gst.init(None)
    wanted = {line for line in expected if line.startswith(("message", "metric"))}
    return {*elements(), *messages_and_metrics(folder, frames, wanted), *json_keys(folder), *flags(), *bindings(gir)}
