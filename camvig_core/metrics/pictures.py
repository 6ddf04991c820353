"""FlowEval's two pictures: total flow in colour, and asked against measured motion."""

from typing import NamedTuple

import cv2
import numpy as np
from torch import Tensor

from ..camera.sketch import BACKGROUND, END, FLOOR, MARKER, START
from ..image.canvas import FAINT_INK, INK, Canvas

_PANEL = 420
_MARGIN = 24
_PLOT_SIZE = (960, 400)


class Panel(NamedTuple):
    title: str
    names: tuple[str, ...]
    values: np.ndarray
    """(2, K, curves): wanted, then measured."""
    least_range: float
    """The smallest range of the vertical axis, so that noise looks small."""


def flow_picture(flows: dict[str, np.ndarray], aspect: float) -> Tensor:
    """Draw titled (H, W, 2) flows side by side. Hue is direction, and saturation is length."""
    width, height = (np.array([aspect, 1]) / max(aspect, 1) * _PANEL).clip(min=64).astype(int)
    fastest = max(1.0, *(np.percentile(np.linalg.norm(f, axis=2), 98) for f in flows.values()))
    canvas = Canvas((len(flows) * (width + _MARGIN) + _MARGIN, height + 76), BACKGROUND)
    for index, (title, flow) in enumerate(flows.items()):
        left = _MARGIN + index * (width + _MARGIN)
        stretch = np.array([width, height]) / max(width, height)
        shown = cv2.resize(flow, (width, height)) * stretch / fastest
        panel = Canvas((width, height), BACKGROUND)
        panel.paste(_coloured(shown))
        for y in range(15, height, 30):
            for x in range(15, width, 30):
                panel.dot((x, y), 1.5, BACKGROUND)
                panel.line([(x, y), (x, y) + 18 * shown[y, x].clip(-1.3, 1.3)], BACKGROUND, 1)
        canvas.paste(panel, (left, 40))
        canvas.text((left, 22), title)
    canvas.text((_MARGIN, height + 58), f"full colour: {fastest:.1f} px at 128x128", FAINT_INK, 12)
    return canvas.tensor()


def plot(frames: np.ndarray, panels: list[Panel], legend: str) -> Tensor:
    """Plot wanted values as lines and measured ones as dots, over (K,) frame numbers."""
    canvas = Canvas(_PLOT_SIZE, BACKGROUND)
    canvas.text((_MARGIN, _PLOT_SIZE[1] - 20), legend, FAINT_INK)
    pitch = (_PLOT_SIZE[0] - _MARGIN) / len(panels)
    top, bottom = 72, _PLOT_SIZE[1] - 66
    for index, (title, names, (wanted, measured), least) in enumerate(panels):
        left, right = index * pitch + 68, (index + 1) * pitch
        reach = _rounded_up(max(np.abs(wanted).max(), np.abs(measured).max(), least))
        xs = np.interp(frames, frames[[0, -1]], [left, right])
        canvas.text((left, 24), title, INK, 15)
        for level in np.linspace(-reach, reach, 5):
            y = float(np.interp(level, [-reach, reach], [bottom, top]))
            canvas.line([(left, y), (right, y)], FLOOR)
            canvas.text((left - 8, y), f"{level:g}", FAINT_INK, 12, "rm")
        canvas.text((left, bottom + 14), "frame 0", FAINT_INK, 12)
        canvas.text((right, bottom + 14), str(frames[-1]), FAINT_INK, 12, "rm")
        for curve, (name, colour) in enumerate(zip(names, (START, END, MARKER), strict=False)):
            canvas.text((left + 70 * curve, 48), name, colour)
            ys = np.interp([wanted[:, curve], measured[:, curve]], [-reach, reach], [bottom, top])
            canvas.line(np.column_stack([xs, ys[0]]), colour, 1.5)
            for point in np.column_stack([xs, ys[1]])[:: 1 + len(xs) // 50]:
                canvas.dot(point, 3, colour)
    return canvas.tensor()


def notice(text: str) -> Tensor:
    """Draw a message in place of a plot, for when there is nothing to plot."""
    canvas = Canvas(_PLOT_SIZE, BACKGROUND)
    canvas.text((_PLOT_SIZE[0] / 2, _PLOT_SIZE[1] / 2), text, INK, 18, "mm")
    return canvas.tensor()


def _rounded_up(value: float) -> float:
    decade = 10 ** np.floor(np.log10(value))
    steps = decade * np.array([1, 1.2, 1.6, 2, 3, 4, 6, 8, 10, 12])
    return float(steps[steps >= value][0])


def _coloured(flow: np.ndarray) -> np.ndarray:
    hue = np.degrees(np.arctan2(flow[..., 1], flow[..., 0])) % 360
    strength = np.linalg.norm(flow, axis=2).clip(0, 1)
    hsv = np.dstack([hue, 0.85 * strength, np.full_like(hue, 0.95)]).astype(np.float32)
    return (cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB) * 255).astype(np.uint8)
