"""Draws speed-ups as an SVG on a log scale: a dot for each row, a bar for the geometric mean."""

import math
import statistics

LEFT, OCTAVE, ROW = 210, 64, 24
TICKS = [0.125, 0.25, 0.5, 1, 2, 4, 8, 16, 32]


def x_of(speedup):
    return round(LEFT + OCTAVE * math.log2(min(max(speedup, TICKS[0]), TICKS[-1]) / TICKS[0]), 1)


def draw(groups):
    bottom = ROW * (len(groups) + 1)
    shapes = ['<rect width="100%" height="100%" fill="white"/>']
    for tick in TICKS:
        x, colour = x_of(tick), "black" if tick == 1 else "#ddd"
        shapes += [
            f'<path d="M{x} 8V{bottom}" stroke="{colour}"/>',
            f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{tick}x</text>',
        ]
    for number, (name, values) in enumerate(groups.items(), 1):
        y, mean = ROW * number, x_of(statistics.geometric_mean(values))
        shapes += [f'<text x="8" y="{y + 4}">{name}</text>']
        shapes += [
            f'<circle cx="{x_of(v)}" cy="{y}" r="4" fill="#26c" opacity=".5"/>' for v in values
        ]
        shapes += [f'<path d="M{mean} {y - 9}v18" stroke="#c30" stroke-width="3"/>']
    size = f'width="{x_of(TICKS[-1]) + 24}" height="{bottom + 28}"'
    header = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([header, *shapes, "</svg>\n"])
