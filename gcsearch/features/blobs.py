"""Contours as the boundaries of k-means regions (Amores, Sebe and Radeva, section III-A).

The paper leaves its segmentation to other papers, so the measures and thresholds are ours.
Everything here works on *sites* of two by two pixels.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

TOLERANCE = 9.0
"""Clusters are added until sites lie this near their centres: root mean square, in Luv units."""

MOST_CLUSTERS = 8
SMALLEST_BLOB = 30
SMOOTHING = 1.5

_LUV_UNITS = np.array([100, 354, 262], np.float32) / 255  # Of a step in OpenCV's 8-bit Luv.
_LLOYD_STEPS = (cv2.TERM_CRITERIA_MAX_ITER, 4, 0.0)


def colour_and_texture(luv: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Each site's Luv colour and three Haar details of lightness, as (height / 2, width / 2, 6)."""
    light = luv[..., 0].astype(np.int16)
    a, b, c, d = light[::2, ::2], light[::2, 1::2], light[1::2, ::2], light[1::2, 1::2]
    details = np.abs(np.dstack([a - b + c - d, a + b - c - d, a - b - c + d])) // 2
    colours = cv2.resize(luv, a.shape[::-1], interpolation=cv2.INTER_AREA)
    # A median keeps steps sharp, and does not take a lone edge for texture.
    texture = cv2.medianBlur(details.astype(np.uint8), 5) * _LUV_UNITS[0]
    return np.dstack([cv2.medianBlur(colours, 3) * _LUV_UNITS, texture]).astype(np.float32)


def cluster(sites: NDArray[np.float32]) -> NDArray[np.intp]:
    """Number the (height, width, n) sites by k-means, with k grown from 2 to meet `TOLERANCE`.

    Each new cluster is half of the one that is widest along an axis, so no seed is needed.
    """
    sample = np.ascontiguousarray(sites[::3, ::3]).reshape(-1, sites.shape[2])
    labels, centres = np.zeros(len(sample), np.int32), sample.mean(axis=0, keepdims=True)
    for k in range(2, MOST_CLUSTERS + 1):
        errors = sample - centres[labels]
        widths = (labels == np.arange(k - 1)[:, None]) @ errors**2
        widest, axis = np.unravel_index(widths.argmax(), widths.shape)
        if widths[widest, axis] < len(sample) / 100:  # Only rounding is left to split.
            break
        labels[(labels == widest) & (errors[:, axis] > 0)] = k - 1
        error, found, means = cv2.kmeans(
            sample, k, labels, _LLOYD_STEPS, 1, cv2.KMEANS_USE_INITIAL_LABELS
        )
        labels, centres = np.ravel(found), np.asarray(means)
        if error < TOLERANCE**2 * len(sample):
            break
    return np.asarray(((centres**2).sum(axis=1) - 2 * sites @ centres.T).argmin(axis=2))


def boundaries(clusters: NDArray[np.intp]) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """The smoothed contours between blobs, once small blobs have joined their neighbours.

    Returns
    -------
    points : (n, 2)
        Sites as (x, y).
    tangents : (n,)
        Radians in 0..pi, from +x toward +y.
    """
    ids = range(clusters.max() + 1)
    blobs = np.argmin([_distance_to_large_blobs(clusters == one) for one in ids], axis=0)
    shares = np.stack(
        [cv2.GaussianBlur((blobs == one).astype(np.float32), (0, 0), SMOOTHING) for one in ids]
    )
    owners = shares.argmax(axis=0)
    own, right, below = owners[:-1, :-1], owners[:-1, 1:], owners[1:, :-1]
    y, x = np.nonzero((own != right) | (own != below))
    one, other = own[y, x], np.where(own != right, right, below)[y, x]
    # The smoothed contour is where one blob's lead over the other is zero.
    a, b, c, d = (
        shares[one, y + down, x + across] - shares[other, y + down, x + across]
        for down in (0, 1)
        for across in (0, 1)
    )
    return np.column_stack([x, y]).astype(np.int32), np.arctan2(
        a - b + c - d, c + d - a - b
    ) % np.pi


def _distance_to_large_blobs(members: NDArray[np.bool_]) -> NDArray[np.float32]:
    _, blobs, stats, _ = cv2.connectedComponentsWithStats(members.view(np.uint8), connectivity=4)
    small = stats[:, cv2.CC_STAT_AREA] < SMALLEST_BLOB
    outside = small.take(np.asarray(blobs, np.intp)) | ~members
    return np.asarray(cv2.distanceTransform(outside.view(np.uint8), cv2.DIST_L2, 3))
