#!/usr/bin/env python3
"""Richardson-Lucy deconvolution of an image or a volume, which stays on the device throughout."""

import argparse
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gpulane.array as xp
from gpulane import ndimage

# Keeps the black parts of an image from dividing by zero.
DARKEST = 1e-6


def richardson_lucy(blurred: NDArray[Any], psf: NDArray[Any], iterations: int) -> NDArray[Any]:
    observed = xp.asarray(blurred, dtype=xp.float32)
    estimate = observed
    for _ in range(iterations):
        expected = xp.maximum(ndimage.convolve(estimate, psf), DARKEST)
        estimate = estimate * ndimage.correlate(observed / expected, psf)
    return np.asarray(estimate)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("blurred", help="a .npy file")
    parser.add_argument("psf", help="the point spread function, a .npy file that adds up to 1")
    parser.add_argument("-o", "--output", required=True, help="a .npy file")
    parser.add_argument("--iterations", type=int, default=50)
    given = parser.parse_args()
    sharp = richardson_lucy(np.load(given.blurred), np.load(given.psf), given.iterations)
    np.save(given.output, sharp)


if __name__ == "__main__":
    main()
