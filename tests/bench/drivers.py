"""Prints what Mesa's compilers make of some models, for GPUs that are not there:

    ./dev fetch drivers
    ./dev exec python3 tests/bench/drivers.py [--device NAME]... [--batch N] [--verbose] MODEL.onnx...

"Loop" is the instructions for each matrix instruction or FMA in the main loops of the products, weighted by their
operations, and "Heaviest" the same for the kernel with most. They are known for AMD and Intel."""

import argparse
import os
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "drivers"))
import assembly  # noqa: E402
import simulated  # noqa: E402


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--device", action="append", choices=simulated.DEVICES, help="the default is all")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--verbose", action="store_true", help="list each product, and each kernel that spills")
    parser.add_argument("--assembly", type=Path, metavar="FOLDER", help="save each product's assembly there")
    return parser.parse_args()


def loop_length(kernel):
    loop = assembly.find_main_loop(kernel.assembly) if kernel.is_product else None
    return loop and loop.instructions / loop.multiplications


def describe_loops(kernels):
    """The two cells of a row. A matrix instruction is no FMA, so only the kind that does most of the work counts."""
    kinds = ([kernel for kernel in kernels if kernel.cooperative == kind and loop_length(kernel)] for kind in (0, 1))
    counted = max(kinds, key=lambda kind: sum(kernel.flops for kernel in kind))
    if not counted:
        return "", ""
    mean = sum(kernel.flops * loop_length(kernel) for kernel in counted) / sum(kernel.flops for kernel in counted)
    heaviest = max(counted, key=lambda kernel: kernel.flops)
    return f"{mean:.1f} ({'matrix' if heaviest.cooperative else 'FMA'})", f"{loop_length(heaviest):.1f}"


def describe_spills(kernels):
    counts = [kernel.spills for kernel in kernels if kernel.spills]
    return f"{len(counts)} (at most {max(counts)})" if counts else "0"


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def report(name, model, options):
    device = simulated.DEVICES[name]
    kernels = device.compile(model, options.batch)
    seconds = sum(kernel.compile_ns for kernel in kernels) / 1e9
    if device.maker in ("amd", "intel"):  # Again, since printing the assembly takes the driver time.
        kernels = device.compile(model, options.batch, assembly=True)
    products = [kernel for kernel in kernels if kernel.is_product]
    others = [kernel for kernel in kernels if not kernel.is_product]
    spills = describe_spills(products), describe_spills(others)
    print_row(name, model.stem, len(products), *spills, *describe_loops(products), f"{seconds:.1f} s")
    for number, kernel in enumerate(kernels):
        if options.verbose and (kernel.is_product or kernel.spills):
            loop = f", loop {loop_length(kernel):.1f}" if loop_length(kernel) else ""
            print(f"    {number:3} {kernel.variant}: {kernel.flops / 1e6:.0f} MFLOP, {kernel.spills} spills{loop}")
        if options.assembly and kernel.is_product:
            options.assembly.mkdir(parents=True, exist_ok=True)
            (options.assembly / f"{name}-{model.stem}-{number}.s").write_text(kernel.assembly)


def main():
    options = parse_arguments()
    if not simulated.ARE_PREPARED:
        sys.exit("Mesa's drm-shims are missing. Run: ./dev fetch drivers")
    os.environ["PATH"] += f":{Path(__file__).resolve().parents[2]}/build-dev/tests/drivers"
    heads = "Device", "Model", "Products", "That spill", "Others that spill", "Loop", "Heaviest", "Driver's CPU time"
    print_row(*heads)
    print("|---" * len(heads) + "|")
    for name in options.device or simulated.DEVICES:
        for model in options.models:
            try:
                report(name, model, options)
            except RuntimeError as error:
                sys.exit(str(error))


if __name__ == "__main__":
    main()
