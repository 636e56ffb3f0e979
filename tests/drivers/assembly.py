"""Reads the assembly of Mesa's compilers for AMD and Intel."""

import re
from dataclasses import dataclass

LABEL = re.compile(r"(BB\d+|LABEL\d+):")
JUMP = re.compile(r"(?:s_c?branch\w*|while.*JIP:) +(\w+)")
MATRIX = re.compile(r"\b(v_wmma|dpas)")
FMA = re.compile(r"\b(v_(pk_|dual_)?(fma|mac|dot2)|v_pk_mul_f16|mad\(\d+\) +\S+>H?F)")
DPAS = re.compile(r"(?m)^dpas\S+ +g\d+\S+ +g(\d+)\S+ +g(\d+)\S+ +g(\d+)")


@dataclass(frozen=True)
class Loop:
    instructions: int
    multiplications: int  # matrix instructions, or else FMAs


def find_loops(assembly):
    """The instructions of each loop, and last those of the whole kernel."""
    instructions, labels, loops = [], {}, []
    for line in assembly.splitlines():
        if label := LABEL.match(line):
            labels[label[1]] = len(instructions)
        elif line.strip() and not line.startswith(" "):  # Intel continues a message on an indented line
            instructions.append(line)
            jump = JUMP.search(line)
            if jump and jump[1] in labels:
                loops.append(instructions[labels[jump[1]] :])
    return [*loops, instructions]


def find_main_loop(assembly):
    """The shortest loop with half as many multiplications as any loop has, or the whole of an unrolled kernel.
    None if the kernel multiplies nothing."""
    multiplies = MATRIX if MATRIX.search(assembly) else FMA
    *loops, whole = (Loop(len(lines), sum(map(bool, map(multiplies.search, lines)))) for lines in find_loops(assembly))
    most = max((loop.multiplications for loop in loops), default=0)
    if not most:
        return whole if whole.multiplications else None
    return min((loop for loop in loops if 2 * loop.multiplications >= most), key=lambda loop: loop.instructions)


def sums_overlap_operands(assembly):
    """Whether a dpas of Xe2 takes its sums from the registers of an operand. The sums and B fill 8, and A 4."""
    return any(-8 < int(b) - int(sums) < 8 or -4 < int(a) - int(sums) < 8 for sums, b, a in DPAS.findall(assembly))
