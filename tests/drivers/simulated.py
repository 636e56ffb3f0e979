"""GPUs that are not there: Mesa's drivers on drm-shims. Their properties and compilers are real, and nothing runs."""

import json
import os
import subprocess
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

SHIMS = Path(os.environ.get("XPU_TEST_PREPARED", "")) / "drivers"
# By maker: the kernel's driver, Mesa's, and the variable that chooses the chip.
DRIVERS = {
    "amd": ("amdgpu", "radeon", "AMDGPU_GPU_ID"),
    "intel": ("intel", "intel", "INTEL_STUB_GPU_PLATFORM"),
    "nvidia": ("nouveau", "nouveau", "NOUVEAU_CHIPSET"),
    "qualcomm": ("freedreno", "freedreno", "FD_GPU_ID"),
}


@dataclass(frozen=True)
class Kernel:
    """One pipeline of a model. Its flops are those of all the layers that share it."""

    name: str
    variant: str
    flops: float
    cooperative: bool
    spills: int
    compile_ns: int
    assembly: str

    @property
    def is_product(self):
        """A GEMM or attention. Besides them, only pools and depthwise layers count their operations."""
        return self.flops > 0 and ", window " not in self.variant


@dataclass(frozen=True)
class Device:
    maker: str
    chip: str
    on_mesa_25_0: bool = False

    def run(self, *command, **environment):
        """Returns the output, and raises RuntimeError with the messages if the command fails."""
        shim, driver, variable = DRIVERS[self.maker]
        manifests = SHIMS / "mesa-25.0" if self.on_mesa_25_0 else Path("/usr/share/vulkan/icd.d")
        # What a device that computes nothing has found must reach no real cache.
        with tempfile.TemporaryDirectory() as cache:
            environment |= {
                variable: self.chip,
                "LD_PRELOAD": str(SHIMS / f"lib{shim}_noop_drm_shim.so"),
                "VK_DRIVER_FILES": str(manifests / f"{driver}_icd.json"),
                "GST_XPU_CACHE_DIR": cache,
                "GST_REGISTRY_UPDATE": "no",
                "MESA_SHADER_CACHE_DISABLE": "true",
            }
            done = subprocess.run(list(map(str, command)), env=os.environ | environment, capture_output=True, text=True)
        if done.returncode:
            said = done.stdout + done.stderr
            raise RuntimeError(f"{command[0]} ended with status {done.returncode} on {self}:\n{said}")
        return done.stdout

    def compile(self, model, batch=1, assembly=False):
        report = self.run("drivers-compile", model, batch, **({"XPU_TEST_ASSEMBLY": "1"} if assembly else {}))
        by_pipeline = {}
        for layer in json.loads(report):
            by_pipeline.setdefault(layer.pop("pipeline"), []).append(layer)
        return [Kernel(**same[0] | {"flops": sum(layer["flops"] for layer in same)}) for same in by_pipeline.values()]


DEVICES = {
    "rdna2": Device("amd", "navi21"),
    "rdna3": Device("amd", "navi31"),
    "rdna4": Device("amd", "gfx1201"),
    "tiger-lake": Device("intel", "tgl"),
    "dg2": Device("intel", "dg2"),
    "lunar-lake": Device("intel", "lnl"),
    "nvk": Device("nvidia", "172"),  # Ampere
    "adreno-750": Device("qualcomm", "750"),
    "tiger-lake-25.0": Device("intel", "tgl", on_mesa_25_0=True),
    "lunar-lake-25.0": Device("intel", "lnl", on_mesa_25_0=True),
}


ARE_PREPARED = (SHIMS / ".ready").exists()
needs_shims = unittest.skipUnless(ARE_PREPARED, "it needs Mesa's drm-shims, which ./dev takes from trixie-backports")
