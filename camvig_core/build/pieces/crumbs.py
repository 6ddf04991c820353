"""Specks and narrow ledges at a depth of their own would drift off as flecks and doubled rims."""

import cv2
import numpy as np
import torch
from scipy import ndimage, sparse
from scipy.sparse import csgraph

from ...image.raster import push_pull
from ..depth_edges import LEAST_JUMP

LEDGE = 2
"""In pixels. A gap up to twice as wide closes, and a ledge this wide goes with what is nearer."""
LARGEST = 0.002
"""Share of the picture. A smaller region with tears all round is a speck, and joins the
nearest of its neighbours."""


def without_crumbs(disparity: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Both are (H, W). What is `marked` has a known outline, which stays."""
    square = np.ones((2 * LEDGE + 1,) * 2, np.uint8)
    free = cv2.dilate(marked.view(np.uint8), square) == 0
    for _ in range(2):
        high, low = cv2.dilate(disparity, square), cv2.erode(disparity, square)
        ledge = (high - disparity > LEAST_JUMP / 2) & (disparity - low > LEAST_JUMP)
        closed = cv2.erode(high, square)
        raised = np.where(closed - disparity > LEAST_JUMP / 2, closed, disparity)
        disparity = np.where(free, np.where(ledge, high, raised), disparity)

    regions = _regions(disparity)
    small = (np.bincount(regions.ravel()) < LARGEST * disparity.size)[regions]
    for number, tight in enumerate(ndimage.find_objects((regions + 1) * small)):
        if tight is None:
            continue
        box = tuple(slice(max(0, each.start - 1), each.stop + 1) for each in tight)
        speck, values = regions[box] == number, disparity[box]
        around = (cv2.dilate(speck.view(np.uint8), np.ones((3, 3))) > 0) & ~small[box]
        if around.any() and free[box][speck].all():
            host = around & (regions[box] == regions[box][around][values[around].argmax()])
            continued = push_pull(torch.from_numpy(values.copy()), torch.from_numpy(host)).numpy()
            values[speck] = continued[speck]
    return disparity


def _regions(disparity: np.ndarray) -> np.ndarray:
    """(H, W) numbers of what hangs together without a step."""
    places = np.arange(disparity.size).reshape(disparity.shape)
    down, across = (abs(np.diff(disparity, axis=axis)) < LEAST_JUMP / 2 for axis in (0, 1))
    first = np.r_[places[:-1][down], places[:, :-1][across]]
    second = np.r_[places[1:][down], places[:, 1:][across]]
    graph = sparse.coo_array((np.ones(len(first), bool), (first, second)), (disparity.size,) * 2)
    return csgraph.connected_components(graph, directed=False)[1].reshape(disparity.shape)
