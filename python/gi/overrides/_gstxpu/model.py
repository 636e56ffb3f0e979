"""ONNX models on NumPy arrays."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, takewhile
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from .library import Array, library

# isort: split
from gi.repository import GLib, Gst

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Shapes: TypeAlias = tuple[tuple[int, ...], ...]

MOST_COMPILED = 8  # sets of input shapes for one model. Each has its own weights on the device.
WAIT_NS = 100_000_000  # Python hears Ctrl-C only between two waits.

_starting = threading.Lock()


class Input(NamedTuple):
    """An input as the model's file declares it."""

    name: str
    dtype: str
    shape: tuple[int | None, ...] | None
    """None stands for a dimension that is left open, or for the whole shape when the file gives none."""


@contextlib.contextmanager
def _python_errors() -> Iterator[None]:
    """Faults of the caller's become Python's own exceptions. Those of a device stay a GLib.Error."""
    try:
        yield
    except GLib.Error as error:
        kinds = {library.Error.FILE: OSError, library.Error.INVALID: ValueError, library.Error.UNSUPPORTED: ValueError}
        for code, kind in kinds.items():
            if error.matches(library.error_quark(), code):
                raise kind(error.message) from None
        raise


@functools.cache
def _shared_runtime() -> tuple[Any, int]:
    """The runtime of all models that are not given a device of their own, and the process that it belongs to."""
    Gst.init([])
    return library.Runtime.new(), os.getpid()


def _check_process(owner: int) -> None:
    """The driver's threads are not copied by fork(), so a child would wait for them for ever."""
    if os.getpid() != owner:
        raise RuntimeError(
            "a model cannot be used in a process that was forked after one was loaded. "
            'Use threads, or multiprocessing\'s start method "spawn".'
        )


def _open_device(name: str) -> Any:
    with _starting:
        runtime, owner = _shared_runtime()
    _check_process(owner)
    return library.Device.open(runtime, name)


def _identify(path: str) -> tuple[int, ...]:
    status = os.stat(path)
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _shape_text(shape: Sequence[int | None]) -> str:
    return "[" + ", ".join("?" if length is None else str(length) for length in shape) + "]"


def _fits(declared: Sequence[int | None], given: Sequence[int]) -> bool:
    return len(declared) == len(given) and all(a in (None, b) for a, b in zip(declared, given, strict=True))


def _convert(given: ArrayLike, wanted: Input, subject: str) -> Array:
    """Gives an array that can be copied to the input with no change of any value, but for rounding."""
    import numpy as np

    try:
        array = np.asarray(given)
    except ValueError as error:
        raise ValueError(f"{subject} was given no array: {error}") from None
    dtype = np.dtype(wanted.dtype)
    # Integers for a float input are nearly always pixels that nobody has scaled. But Python's 1 is also its 1.0.
    kinds = {"f": "fiu" if isinstance(given, int | list | tuple) else "f", "b": "b"}.get(dtype.kind, "iu")
    if array.dtype.kind not in kinds:
        advice = f" Convert it with astype(np.{dtype})." if array.dtype.kind in "fiub" else ""
        found = array.dtype.name if advice or array.ndim else type(given).__name__
        raise TypeError(f"{subject} is {dtype}, but was given {found}.{advice}")
    if wanted.shape is not None and not _fits(wanted.shape, array.shape):
        advice = " Add the axis of the batch, as in array[None]." if _fits(wanted.shape, (1, *array.shape)) else ""
        raise ValueError(
            f"{subject} has the shape {_shape_text(wanted.shape)}, but was given {_shape_text(array.shape)}.{advice}"
        )
    held = dtype if dtype.itemsize <= 4 else np.dtype(f"{dtype.kind}4")  # A device computes in 32 bits at most.
    if np.can_cast(array.dtype, held) or not array.size:
        return array
    if held.kind == "f":
        try:
            with np.errstate(over="raise", under="ignore"):
                return array.astype(held)
        except FloatingPointError:
            raise ValueError(f"{subject} was given a number beyond the range of {held}") from None
    for value in int(array.min()), int(array.max()):
        if not np.iinfo(held).min <= value <= np.iinfo(held).max:
            raise ValueError(f"{subject} was given {value}, which is beyond the range of {held}")
    return array


class _Port:
    """An input or output, in memory that both the device and NumPy reach, so that it takes one copy."""

    def __init__(self, device: Any, tensor: Any) -> None:
        self.name: str = tensor.name
        self.shape: tuple[int, ...] = tuple(tensor.dims) if tensor.rank else ()
        self.size: int = tensor.size
        self.dtype = "float32" if tensor.data_type == library.DataType.FLOAT32 else "int32"
        self.buffer = library.Buffer.new(device, max(self.size, 4), library.Engines.HOST | library.Engines.GPU)

    def map(self, channel: Any) -> Array:
        """Waits for the work that uses it. The array does not keep the memory alive."""
        import numpy as np

        _, resource = channel.get_resource(self.buffer)
        return np.ndarray(self.shape, self.dtype, ctypes.cast(resource.data, _MEMORY).contents)


# ctypes keeps a type for each length for ever, so all buffers share one that is longer than any of them.
_MEMORY = ctypes.POINTER(ctypes.c_char * (2**31 - 1 if ctypes.sizeof(ctypes.c_void_p) == 4 else 2**32))


class _Compiled:
    """A model for one set of input shapes. Its graph is recorded once, since its buffers never change."""

    def __init__(self, device: Any, model: Any) -> None:
        self.inputs = [_Port(device, tensor) for tensor in takewhile(bool, map(model.get_input, count()))]
        self.outputs = [_Port(device, tensor) for tensor in takewhile(bool, map(model.get_output, count()))]
        self.types: list[str] = [model.get_output_type(index) for index in range(len(self.outputs))]
        self.shape_outputs: list[int] = [model.get_shape_output(index) for index in range(len(self.outputs))]
        self.channel, self.graph = library.Channel.new(device), library.Graph.new(device)
        # By number, since an output may have the name of an input.
        names = [str(index) for index in range(len(self.inputs) + len(self.outputs))]
        for name, port in zip(names, self.inputs + self.outputs, strict=True):
            self.graph.set_buffer(name, port.buffer)
        self.graph.add_model(model, names)
        self.graph.prepare()

    def run(self, arrays: Sequence[Array]) -> list[tuple[str, Array]]:
        for port, array in zip(self.inputs, arrays, strict=True):
            port.map(self.channel)[...] = array
        self._wait(self.graph.submit())
        results = []
        for index, port in enumerate(self.outputs):
            if index in self.shape_outputs:
                continue
            values = port.map(self.channel)
            if self.shape_outputs[index] >= 0:
                lengths = self.outputs[self.shape_outputs[index]].map(self.channel)
                values = values[tuple(slice(max(length, 0)) for length in lengths.tolist())]
            results.append((port.name, values.astype(self.types[index], order="C")))
        return results

    @staticmethod
    def _wait(completion: Any) -> None:
        while True:
            try:
                completion.wait(WAIT_NS)
                return
            except GLib.Error as error:
                if not error.matches(library.error_quark(), library.Error.TIMED_OUT):
                    raise
            if completion.poll():  # Either it has ended just now, or the timeout is the work's own failure.
                completion.wait(0)
                return


class LoadedModel:
    """An ONNX model that runs on NumPy arrays, from load_model(). Threads may share it, and take turns."""

    path: str
    inputs: tuple[Input, ...]

    def __init__(self, path: str, device: Any, options: Any) -> None:
        self.path = path
        self._name = os.path.basename(path)
        self._device, self._options = device, options
        self._file, self._owner = _identify(path), os.getpid()
        self._lock = threading.Lock()
        self._compiled: dict[Shapes, _Compiled] = {}  # The one that ran last is last.
        self.inputs = tuple(
            Input(name, dtype, None if dims is None else tuple(None if length < 0 else length for length in dims))
            for name, dtype, dims in library.read_model_inputs(device, path, options).unpack()
        )
        if all(wanted.shape is not None and None not in wanted.shape for wanted in self.inputs):
            shapes: Any = tuple(wanted.shape for wanted in self.inputs)
            self._compiled[shapes] = self._compile(shapes)

    def __repr__(self) -> str:
        return f"<GstXpu.LoadedModel {self.path!r}>"

    def run(self, /, *arrays: ArrayLike | Mapping[str, ArrayLike], **named: ArrayLike) -> Array | Any:
        """Runs the model on arrays that are given in the order of its inputs, by their names, or in one mapping.

        Returns a new array, or a tuple of them when the model has several outputs.
        """
        outputs = tuple(values for _, values in self._run(arrays, named))
        return outputs[0] if len(outputs) == 1 else outputs

    def run_named(self, /, *arrays: ArrayLike | Mapping[str, ArrayLike], **named: ArrayLike) -> dict[str, Array]:
        """As run(), but returns each output under its name."""
        return dict(self._run(arrays, named))

    def _run(self, arrays: Sequence[Any], named: Mapping[str, ArrayLike]) -> list[tuple[str, Array]]:
        _check_process(self._owner)
        given = self._bind(arrays, named)
        inputs = [
            _convert(given[wanted.name], wanted, f'{self._name}: input "{wanted.name}"') for wanted in self.inputs
        ]
        shapes = tuple(array.shape for array in inputs)
        with self._lock, _python_errors():
            # It is put back only after a good run: one that failed or was interrupted may have spoilt its buffers.
            compiled = self._compiled.pop(shapes, None) or self._compile(shapes)
            outputs = compiled.run(inputs)
            self._compiled[shapes] = compiled
            return outputs

    def _bind(self, arrays: Sequence[Any], named: Mapping[str, ArrayLike]) -> dict[str, ArrayLike]:
        names = [wanted.name for wanted in self.inputs]

        def refusal(fault: str) -> TypeError:
            listed = ", ".join(f'"{name}"' for name in names) or "none"
            return TypeError(f"{self._name}: {fault}. Its inputs are {listed}.")

        if len(arrays) == 1 and isinstance(arrays[0], Mapping):
            given = dict(arrays[0])
        elif len(arrays) <= len(names):
            given = dict(zip(names, arrays, strict=False))
        else:
            raise refusal(f"was given {len(arrays)} arrays")
        for name in named.keys() & given.keys():
            raise refusal(f'input "{name}" was given twice')
        given.update(named)
        for name in given:
            if name not in names:
                raise refusal(f'has no input "{name}"')
        for name in names:
            if name not in given:
                raise refusal(f'input "{name}" was not given')
        return given

    def _compile(self, shapes: Shapes) -> _Compiled:
        if _identify(self.path) != self._file:
            raise OSError(f"{self.path} has changed since it was loaded. Load it again.")
        if len(self._compiled) >= MOST_COMPILED:
            del self._compiled[next(iter(self._compiled))]
        listed = ",".join("<" + ",".join(map(str, shape)) + ">" for shape in shapes)
        options = Gst.Structure.new_from_string(f"options,input-shapes=<{listed}>")
        for name in map(self._options.nth_field_name, range(self._options.n_fields())):
            options.set_value(name, self._options.get_value(name))
        return _Compiled(self._device, library.Model.new(self._device, self.path, options))


def load_model(
    path: str | os.PathLike[str],
    device: str | Any = "auto",
    *,
    precision: Literal["auto", "fp16", "fp32"] = "auto",
    provider: str | None = None,
    provider_options: Mapping[str, str | int] | None = None,
) -> LoadedModel:
    """Opens an ONNX file, and initialises GStreamer if nothing has.

    The device is a name that `gst-xpu-1.0 doctor` lists, "auto", "cpu", "npu", or a GstXpu.Device. The other
    arguments are as xpuinfer's properties. A model whose input shapes are fixed is compiled now, and any other when
    it is first given each shape.
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"a model is loaded from a path, and not from {type(path).__name__}")
    if not isinstance(device, str | library.Device):
        raise TypeError(f'the device is a name such as "gpu0" or a GstXpu.Device, and not {type(device).__name__}')
    os.stat(path)  # for Python's own FileNotFoundError, before a device is opened
    with _python_errors():
        opened = _open_device(device) if isinstance(device, str) else device
        options = Gst.Structure.new_empty("options")
        options.set_value("precision", str(precision))
        if provider is not None:
            options.set_value("provider", provider)
        if provider_options is not None:
            fields = Gst.Structure.new_empty("provider-options")
            for name, value in provider_options.items():
                fields.set_value(name, value)
            options.set_value("provider-options", fields)
        # Each new shape reads the file again, perhaps from another working folder.
        return LoadedModel(os.path.join(os.getcwd(), path), opened, options)
