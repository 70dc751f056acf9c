"""A calibrated camera in the KRTD format: from pixels to rays, and from the ground to pixels."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crosslens.core import InputError
from crosslens.core.files import read_text

Floats = NDArray[np.float64]

_UNDISTORTION_STEPS = 30


@dataclass(frozen=True, eq=False)
class CameraModel:
    """A point X is at K(RX + T) in the picture, before the lens distorts it as OpenCV describes."""

    intrinsics: Floats
    rotation: Floats
    translation: Floats
    distortion: Floats
    """The terms k1, k2, p1, p2 and k3."""

    @cached_property
    def centre(self) -> Floats:
        return -self.rotation.T @ self.translation

    def rays(self, pixels: Floats) -> Floats:
        """Return the unit direction in the world of each pixel, or NaN where the lens's model
        has no inverse, as in the corners of a wide one."""
        seen = np.linalg.solve(self.intrinsics, np.c_[pixels, np.ones(len(pixels))].T).T[:, :2]
        points = seen.copy()
        with np.errstate(all="ignore"):
            for _ in range(_UNDISTORTION_STEPS):
                points += seen - self._distort(points)
            points[~(np.abs(self._distort(points) - seen).max(axis=1) < 1e-4)] = np.nan
        rays = np.c_[points, np.ones(len(points))] @ self.rotation
        return np.asarray(rays / np.linalg.norm(rays, axis=1, keepdims=True))

    def may_show(self, points: Floats) -> NDArray[np.bool_]:
        """Return which points of the world are in its field of view, whatever hides them."""
        local = points @ self.rotation.T + self.translation
        half = self.intrinsics[:2, 2] / self.intrinsics.diagonal()[:2]
        # A wide lens takes in more than its focal length alone would.
        reach = half * (1 + 2 * max(-self.distortion[0], 0) * half @ half)
        return np.asarray((np.abs(local[:, :2]) < reach * local[:, 2:]).all(axis=1))

    def _distort(self, points: Floats) -> Floats:
        (x, y), (k1, k2, p1, p2, k3) = points.T, self.distortion
        r2 = x * x + y * y
        radial = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
        across = x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
        down = y * radial + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y
        return np.stack([across, down], axis=1)


def read_krtd(path: Path) -> CameraModel:
    problem = f"{path} is not a KRTD file: K, R, T and up to five terms of distortion, as numbers."
    try:
        numbers = np.array(read_text(path).split(), float)
    except ValueError as error:
        raise InputError(problem) from error
    if not 21 <= len(numbers) <= 26 or not np.isfinite(numbers).all():
        raise InputError(problem)
    intrinsics, rotation = numbers[:18].reshape(2, 3, 3)
    is_rotation = np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-3)
    if not is_rotation or np.linalg.det(intrinsics) <= 0:
        raise InputError(problem)
    distortion = np.pad(numbers[21:], (0, 26 - len(numbers)))
    return CameraModel(intrinsics, rotation, numbers[18:21], distortion)
