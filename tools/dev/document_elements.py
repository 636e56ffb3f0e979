"""Rewrites the tables of properties in docs/elements.md from the plugin: ./dev exec python3 THIS [--check]"""

import re
import sys
from pathlib import Path

import gi

gi.require_version("Gst", "1.0")
from gi.repository import GObject, Gst  # noqa: E402

PAGE = Path(__file__).resolve().parents[2] / "docs" / "elements.md"
TABLE = re.compile(r"(?m)^(<!-- The properties of (\w+), from tools/dev/document_elements.py -->\n)(?:\|.*\n)*")
NO_LIMIT = 2**31 - 1


def describe_values(spec: GObject.ParamSpec) -> str:
    """The default comes first."""
    default = spec.get_default_value()
    if not spec.flags & GObject.ParamFlags.WRITABLE:
        return "read-only"
    if spec.value_type.is_a(GObject.TYPE_ENUM):
        numbers = sorted(range(spec.enum_class.minimum, spec.enum_class.maximum + 1), key=lambda n: n != default)
        return ", ".join(f"`{GObject.enum_get_value(spec.enum_class, number).value_nick}`" for number in numbers)
    if isinstance(default, bool):
        return f"`{default}`, `{not default}`".lower()
    if isinstance(default, int | float):
        limit = f" to {spec.maximum:g}" if spec.maximum < NO_LIMIT else ""
        return f"{default if isinstance(default, int) else round(default, 6):.10g}; from {spec.minimum:g}{limit}"
    return f"`{default}`" if default else "unset"


def tabulate(element: str) -> str:
    rows = ["| Property | Values, the default first | Meaning | Changes while playing |\n|---|---|---|---|\n"]
    for spec in Gst.ElementFactory.make(element).list_properties():
        if spec.owner_type.name.startswith("GstXpu"):
            changes = "yes" if spec.flags & Gst.PARAM_MUTABLE_PLAYING else ""
            rows.append(f"| `{spec.name}` | {describe_values(spec)} | {spec.blurb} | {changes} |\n")
    return "".join(rows)


def main() -> None:
    Gst.init(None)
    before = PAGE.read_text(encoding="utf-8")
    list_features = Gst.Registry.get().get_feature_list_by_plugin
    elements = {feature.name for plugin in ("xpu", "xpumqtt") for feature in list_features(plugin)}
    if missing := elements ^ {name for _, name in TABLE.findall(before)}:
        sys.exit(f"{PAGE.name} and the plugin do not both have {', '.join(sorted(missing))}")
    after = TABLE.sub(lambda found: found[1] + tabulate(found[2]), before)
    if "--check" not in sys.argv:
        PAGE.write_text(after, encoding="utf-8")
    elif after != before:
        sys.exit(f"{PAGE.name} is out of date. Run: ./dev exec python3 tools/dev/document_elements.py")


if __name__ == "__main__":
    main()
