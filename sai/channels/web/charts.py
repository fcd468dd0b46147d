"""The geometry of column charts, in per cent, so that the SVG fits any width without script."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

LEAST_SLOTS = 5  # a few columns stay narrow
MOST_TICKS = 5


@dataclass(frozen=True)
class Column:
    label: str
    parts: Mapping[str, float]
    """From the bottom up, by colour."""
    title: str


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    width: float
    height: float
    colour: str
    title: str


@dataclass(frozen=True)
class Chart:
    boxes: list[Box]
    ticks: list[tuple[float, str]]
    levels: list[str]
    """The axis' labels, from the top down."""


def columns(data: Sequence[Column], top: float, written: Callable[[float], str]) -> Chart:
    slot = 100 / max(len(data), LEAST_SLOTS)
    every = math.ceil(max(len(data), LEAST_SLOTS) / MOST_TICKS)
    boxes, ticks = [], []
    for place, column in enumerate(data):
        y = 100.0
        for colour, value in column.parts.items():
            if height := 100 * value / top:
                y -= height
                x = slot * (place + 0.12)
                boxes.append(Box(x, y, slot * 0.76, height, colour, column.title))
        if (len(data) - 1 - place) % every == 0:
            ticks.append((slot * (place + 0.5), column.label))
    return Chart(boxes, ticks, [written(top * share) for share in (1, 0.5, 0)])


def round_up(value: float) -> float:
    """The next of 1, 2, 5, 10, 20 and so on, for the top of an axis."""
    unit = 10.0 ** math.floor(math.log10(value))
    return next(unit * step for step in (1, 2, 5, 10) if unit * step >= value)
