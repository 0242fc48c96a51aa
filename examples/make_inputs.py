#!/usr/bin/env python3
"""Writes the synthetic inputs of three examples into the current folder, the same every time."""

import io
import subprocess
from typing import Any

import numpy as np
import scipy.ndimage
import scipy.signal
from numpy.typing import NDArray

RADIO_RATE = 960_000
STATION_OFFSET = 250_000
DEVIATION = 75_000


def cells(rng: np.random.Generator) -> NDArray[Any]:
    """Dim balls on an uneven background, with shot noise and hot pixels."""
    z, y, x = np.indices((16, 192, 256))
    inside = np.zeros(z.shape, bool)
    for depth, row, column, radius in rng.uniform((4, 8, 8, 6), (12, 184, 248, 10), (36, 4)):
        inside |= (2 * (z - depth)) ** 2 + (y - row) ** 2 + (x - column) ** 2 < radius**2
    stack = rng.poisson(40 + 0.3 * x + 30 * inside)
    return np.where(rng.random(z.shape) < 0.02, 255, stack).astype(np.uint8)


def shake() -> NDArray[Any]:
    """The point spread function of a camera that moved along a hook."""
    path = np.linspace(0, 1, 200)
    edges = np.arange(-8.5, 9)
    trace = np.histogram2d(9 * path**2 - 3, 12 * path - 6, (edges, edges))[0]
    psf = scipy.ndimage.gaussian_filter(trace, 0.6)
    return np.asarray(psf / psf.sum(), np.float32)


def blurred(rng: np.random.Generator, psf: NDArray[Any]) -> NDArray[Any]:
    """The photons that it counted from a star of spokes, and from small lights around that."""
    y, x = np.mgrid[-96:96, -128:128]
    distance = np.hypot(y, x)
    spokes = (np.sin(18 * np.arctan2(y, x)) > 0) & (distance < 72)
    lights = (rng.random(y.shape) < 0.003) & (distance > 80)
    scene = 200.0 + 16_000 * spokes + 40_000 * lights
    return np.asarray(rng.poisson(scipy.ndimage.convolve(scene, psf)), np.uint16)


def radio(rng: np.random.Generator) -> NDArray[Any]:
    """Two seconds from a receiver: a station plays a scale and a sweep, and another one hums."""
    time = np.arange(2 * RADIO_RATE) / RADIO_RATE
    pitch = 440 * 2 ** (np.array([0, 2, 4, 5, 7, 9, 11, 12])[(4 * time).astype(int)] / 12)
    scale = sum(np.sin(2 * np.pi * k * pitch * time) / k for k in range(1, 6))
    fade = np.sin(4 * np.pi * time) ** 2
    sound = 0.3 * fade * scale + 0.2 * scipy.signal.chirp(time, 14_000, 2, 5_000)
    station = np.exp(2j * np.pi * np.cumsum(STATION_OFFSET + DEVIATION * sound) / RADIO_RATE)
    other = np.exp(-2j * np.pi * 150_000 * time + 40j * np.sin(2 * np.pi * 1000 * time))
    parts = (50 * (station + other)).view(float) + rng.normal(128, 2, 2 * time.size)
    return np.asarray(np.rint(parts), np.uint8)


def main() -> None:
    rng = np.random.default_rng(0)
    stack = io.BytesIO()
    np.save(stack, cells(rng))
    subprocess.run(
        ["gpulane", "convert", "-", "-o", "cells.tif"], input=stack.getvalue(), check=True
    )
    psf = shake()
    np.save("psf.npy", psf)
    np.save("blurred.npy", blurred(rng, psf))
    radio(rng).tofile("radio.cu8")


if __name__ == "__main__":
    main()
