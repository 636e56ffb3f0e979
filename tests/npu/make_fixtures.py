"""Makes NPU programs and machines for the simulated driver: make_fixtures.py FOLDER

The programs are packed by XRT's own tools, and their instructions have the form of aiecc's. Their images only name a
function of the simulator, so none is valid on a real NPU.
"""

import json
import shutil
import struct
import subprocess
import sys
from pathlib import Path

ADDRESS = "0000:c5:00.1"
PHOENIX, STRIX = 3, 4
WIDTH, HEIGHT = 64, 48
LOAD_IMAGE = [8 | 1 << 16, 0, 0, 0]
APERTURE = 1 << 31  # which aiecc adds to the offsets of an insts.bin, from its sixth buffer on


def make_machine(root, pci_id=None, has_driver=True, has_node=True):
    device = root / "sys/devices/pci0000:00" / ADDRESS
    for folder in "sys/bus/pci/devices", "sys/bus/pci/drivers/amdxdna", "dev/accel":
        (root / folder).mkdir(parents=True)
    if not pci_id:
        return
    (device / "accel/accel0").mkdir(parents=True)
    facts = {"device_type": "0", "vbnv": "Simulated NPU", "vendor": "0x1022", "device": pci_id, "revision": "0x11"}
    for name, text in facts.items():
        (device / name).write_text(text + "\n")
    (root / "sys/bus/pci/devices" / ADDRESS).symlink_to(f"../../../devices/pci0000:00/{ADDRESS}")
    if has_driver:
        (root / "sys/bus/pci/drivers/amdxdna" / ADDRESS).symlink_to(f"../../../../devices/pci0000:00/{ADDRESS}")
    if has_node:
        (root / "dev/accel/accel0").touch()


def transfer(slot, buffer, size, writes=False, offset=0, axes=((0, 1), (0, 1), (0, 1)), repeat=(1, 1), chained=False):
    """@axes and @repeat are sizes and strides in words, the innermost first. @chained goes on to the next slot."""
    register = 0x1D000 + 0x20 * slot
    shape = [count << 20 | stride - 1 for count, stride in axes] + [repeat[0] - 1 << 20 | repeat[1] - 1]
    last = 1 << 25 | (1 << 26 | slot + 1 << 27 if chained else 0)
    return [
        [1, 0, register, 48, size // 4, offset, 0, *shape, last],
        [0x81, 48, 0, 0, 0, 0, register + 4, 0, buffer, 0, offset, 0],
        *[[3, 0, 0x1D200, 0, 0xF00, 0x1F00, 28]] * writes,  # where to report its end
        [0, 0, 0x1D204 if writes else 0x1D214, 0, slot | repeat[0] - 1 << 16 | writes << 31, 24],
    ]


def pack(operations, generation=STRIX):
    operations = [*operations, [0x80, 16, 0, 0x10100]]
    body = [word for operation in operations for word in operation]
    words = [0x06000100 | generation << 16, 0x108, len(operations), 16 + 4 * len(body), *body]
    return struct.pack(f"<{len(words)}I", *words)


def run(folder, command, **descriptions):
    for name, description in descriptions.items():
        (folder / f"{name}.json").write_text(json.dumps(description))
    subprocess.run(command.split(), cwd=folder, check=True, stdout=subprocess.DEVNULL)


def make_xclbin(folder, name="final.xclbin", has_opcode=True, n_buffers=5):
    types = [("opcode", "uint64_t", 8, None)] * has_opcode + [("instr", "char *", 8, "SRAM")]
    types += [("ninstr", "uint32_t", 4, None), *((f"bo{i}", "void*", 8, "HOST") for i in range(n_buffers))]
    arguments, offset = [], 0
    for argument, c_type, size, bank in types:
        where = {"address-qualifier": "GLOBAL", "memory-connection": bank} if bank else {"address-qualifier": "SCALAR"}
        arguments.append({"name": argument, "type": c_type, "offset": hex(offset), **where})
        offset += size
    banks = [
        {"m_type": "MEM_DRAM", "m_used": "1", "m_sizeKB": size, "m_tag": tag, "m_base_address": "0x4000000"}
        for tag, size in (("HOST", "0x10000"), ("SRAM", "0xc000"))
    ]
    kernel = {"name": "MLIR_AIE", "type": "dpu", "arguments": arguments, "instances": [{"name": "MLIRAIE"}]}
    kernel["extended-data"] = {"subtype": "DPU", "functional": "0", "dpu_kernel_id": "0x901"}
    group = {"name": "DPU", "type": "PRIMARY", "pdi_id": "0x01", "dpu_kernel_ids": ["0x901"]}
    image = {"uuid": "00000000-0000-0000-0000-000000000001", "file_name": "image.pdi"}
    image["cdo_groups"] = [group | {"pre_cdo_groups": ["0xC1"]}]
    partition = {"name": "sim", "operations_per_cycle": "2048", "inference_fingerprint": "0", "PDIs": [image]}
    partition |= {"pre_post_fingerprint": "0", "partition": {"column_width": 1, "start_columns": [0]}}
    run(
        folder,
        "xclbinutil --add-replace-section MEM_TOPOLOGY:JSON:memory.json --add-kernel kernel.json "
        f"--add-replace-section AIE_PARTITION:JSON:partition.json --force --output {name}",
        memory={"mem_topology": {"m_count": "2", "m_mem_data": banks}},
        kernel={"ps-kernels": {"kernels": [kernel]}},
        partition={"aie_partition": partition},
    )


def make_full_elf(folder, name, kernels, n_buffers=3):
    """@kernels has the file of each instance of each kernel."""
    common = {"PDIs": [{"id": 1, "PDI_file": "image.pdi"}]}
    common["arguments"] = [{"name": f"arg_{i}", "type": "char *", "offset": hex(8 * i)} for i in range(n_buffers)]
    listed = [
        common | {"name": kernel, "instance": [{"id": k, "TXN_ctrl_code_file": v} for k, v in instances.items()]}
        for kernel, instances in kernels.items()
    ]
    run(folder, f"aiebu-asm -t aie2_config -j full.json -o {name}", full={"xrt-kernels": listed})


def make_program(folder, function, operations):
    """In all three forms: final.xclbin with insts.bin or insts.elf, and full.elf."""
    folder.mkdir()
    (folder / "image.pdi").write_bytes(f"XDNASIM:{function}".encode().ljust(64, b"\0"))
    (folder / "insts.bin").write_bytes(pack(operations))
    (folder / "full.bin").write_bytes(pack([LOAD_IMAGE, *operations]))
    make_xclbin(folder)
    run(folder, "aiebu-asm -t aie2txn -c insts.bin -o insts.elf")
    make_full_elf(folder, "full.elf", {"main": {"sequence": "full.bin"}})


def make_wide_programs(folder, size):
    """The output is the last of 16 buffers. Those named "crossed" address it as the other form does."""
    make_xclbin(folder, "wide.xclbin", n_buffers=16)
    for in_bin, in_elf, offset in ("wide", "crossed", APERTURE), ("crossed", "wide", 0):
        operations = transfer(0, 0, size) + transfer(2, 15, size, writes=True, offset=offset)
        (folder / f"{in_bin}.bin").write_bytes(pack(operations))
        (folder / "stream.bin").write_bytes(pack([LOAD_IMAGE, *operations]))
        make_full_elf(folder, f"{in_elf}.elf", {"main": {"sequence": "stream.bin"}}, 16)


def through(size, inputs=(0,)):
    """As in mlir-aie's examples, the output is buffer 2."""
    return [operation for i in inputs for operation in transfer(i, i, size)] + transfer(2, 2, size, writes=True)


def main(top):
    shutil.rmtree(top, ignore_errors=True)
    make_machine(top / "strix", "0x17f0")
    make_machine(top / "phoenix", "0x1502")
    make_machine(top / "aie4", "0x17f1")
    make_machine(top / "no-npu")
    make_machine(top / "no-driver", "0x17f0", has_driver=False)
    make_machine(top / "no-node", "0x17f0", has_node=False)

    picture = 4 * WIDTH * HEIGHT
    make_program(top / "invert", "invert", through(picture))
    make_xclbin(top / "invert", "2024.xclbin", has_opcode=False)
    (top / "invert/phoenix.bin").write_bytes(pack(through(picture), PHOENIX))
    for name, size in {"gray8": picture // 4, "nv12": picture * 3 // 8, "360p": 4 * 640 * 360}.items():
        (top / f"invert/{name}.bin").write_bytes(pack(through(size)))
    (top / "invert/1080p.bin").write_bytes(pack(through(4 * 1920 * 1080)))
    (top / "invert/half.bin").write_bytes(pack([LOAD_IMAGE, *through(picture // 2)]))
    designs = {"design": {"design_sequence": "half.bin"}, "main": {"invert": "full.bin"}, "z": {"z": "half.bin"}}
    make_full_elf(top / "invert", "designs.elf", designs)
    make_full_elf(top / "invert", "sequences.elf", {"main": {"whole": "full.bin", "half": "half.bin"}})
    make_wide_programs(top / "invert", picture)
    make_program(top / "add", "add", through(picture, (0, 1)))
    make_program(top / "multiply", "multiply", through(2 * 64 * 64, (0, 1))[:6] + transfer(2, 2, 4 * 64 * 64, True))
    # Gathers 2 times 2x3x4 words from the 25th, and writes them through two chained descriptors.
    gather = transfer(0, 0, 96, offset=100, axes=((2, 3), (3, 10), (0, 50)), repeat=(2, 400))
    head, tail = transfer(1, 2, 64, True, chained=True), transfer(2, 2, 128, True, offset=64)
    make_program(top / "gather", "copy", gather + tail[:2] + head)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
