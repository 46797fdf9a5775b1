import subprocess
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

SIZE = 28


@cache
def font(family, size=SIZE):
    command = ["fc-match", "-f", "%{file}\n%{index}", family]
    path, index = subprocess.check_output(command, text=True).splitlines()
    return ImageFont.truetype(path, size, int(index))


def picture(placed, family="DejaVu Sans", size=(1100, 1500)):
    """`placed` is a list of lines, or of (x, y, text) with an optional family."""
    page = Image.new("L", size, 255)
    draw = ImageDraw.Draw(page)
    for row, item in enumerate(placed):
        x, y, text, *own = (60, 80 + 50 * row, item) if isinstance(item, str) else item
        draw.text((x, y), text, 0, font(*own or [family]))
    return np.array(page)
