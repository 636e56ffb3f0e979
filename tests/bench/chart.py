#!/usr/bin/env python3
"""Draws the speed-ups that side_by_side.py printed: chart.py TIMINGS.jsonl > performance.svg"""

import json
import sys
from html import escape
from pathlib import Path

LEFT, ROW, UNIT = 170, 24, 200  # pixels; UNIT is the peer's speed


def bar(index: int, row: dict) -> str:
    top, width = 34 + index * ROW, round(UNIT * row["speedup"])
    colour = "#2a7ab0" if row["speedup"] >= 1 else "#c0622b"
    return (
        f'<text x="{LEFT - 8}" y="{top + 14}" text-anchor="end">{escape(row["network"])}, batch {row["batch"]}</text>'
        f'<rect x="{LEFT}" y="{top}" width="{width}" height="{ROW - 6}" fill="{colour}"/>'
        f'<text x="{LEFT + 6}" y="{top + 14}" fill="white">{row["speedup"]:.2f}</text>'
    )


def main() -> None:
    lines = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines() if line.startswith("{")]
    rows = sorted((line for line in lines if "network" in line), key=lambda row: -row["speedup"])
    width, height = LEFT + round(UNIT * max(rows[0]["speedup"], 2)) + 20, 40 + len(rows) * ROW
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif"')
    print(' font-size="13"><rect width="100%" height="100%" fill="white"/>')
    print(f'<text x="{LEFT + UNIT}" y="18" text-anchor="middle">the speed of the faster PyTorch peer</text>')
    print(*(bar(index, row) for index, row in enumerate(rows)), sep="\n")
    print(f'<path d="M{LEFT + UNIT} 24V{height - 6}" stroke="black" stroke-dasharray="4"/></svg>')


if __name__ == "__main__":
    main()
