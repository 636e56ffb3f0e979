"""What the demo looks at when it is given nothing: a photograph, and a short video in which three slide by.

Debian's python3-skimage has the photographs. The cat is by Stefan van der Walt and the cup by Rachel Michetti, both
under CC0. The astronaut is NASA's, and in the public domain.
"""

import subprocess
from pathlib import Path

from PIL import Image, ImageOps

PHOTOGRAPHS = Path("/usr/lib/python3/dist-packages/skimage/data")
PICTURE = PHOTOGRAPHS / "coffee.png"
WIDTH, HEIGHT, SIDE, GAP = 640, 360, 240, 60
FRAMES_A_SECOND, PIXELS_A_FRAME = 15, 16


def write_video(path: Path) -> None:
    names = "chelsea.png", "astronaut.png", "coffee.png"
    cards = [ImageOps.fit(Image.open(PHOTOGRAPHS / name).convert("RGB"), (SIDE, SIDE)) for name in names]
    frames = bytearray()
    for left in range(0, WIDTH // 2 + (len(cards) - 1) * (SIDE + GAP), PIXELS_A_FRAME):
        frame = Image.new("RGB", (WIDTH, HEIGHT), "gainsboro")
        for index, card in enumerate(cards):
            frame.paste(card, (left - index * (SIDE + GAP), (HEIGHT - SIDE) // 2))
        frames += frame.tobytes()
    line = f"fdsrc ! rawvideoparse format=rgb width={WIDTH} height={HEIGHT} framerate={FRAMES_A_SECOND}/1"
    line += " ! videoconvert ! vp8enc deadline=1 target-bitrate=4000000 ! webmmux ! filesink"
    subprocess.run(["gst-launch-1.0", "-q", *line.split(), f"location={path}"], input=frames, check=True)
