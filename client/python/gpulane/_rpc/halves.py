"""The 16-bit floats. NumPy has float16, and bfloat16 comes from ml_dtypes when it is first used."""

import functools
import importlib
from typing import Any

import numpy as np

BFLOAT16 = "bfloat16"
FLOAT32 = np.dtype("<f4")


@functools.cache
def bfloat16() -> np.dtype[Any]:
    try:
        ml_dtypes = importlib.import_module("ml_dtypes")
    except ImportError as error:
        raise ImportError(
            "bfloat16 needs the package ml_dtypes; run pip install ml_dtypes", name="ml_dtypes"
        ) from error
    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype


def is_bfloat16(dtype: np.dtype[Any]) -> bool:
    return dtype.type.__name__ == BFLOAT16


def kind_of(dtype: np.dtype[Any]) -> str:
    """NumPy's letter, but bfloat16 is a float too."""
    return "f" if is_bfloat16(dtype) else dtype.kind


def computed_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Arithmetic on the 16-bit floats is done in float32, and gives float32."""
    return FLOAT32 if dtype.itemsize == 2 and kind_of(dtype) == "f" else dtype


def is_widened(dtype: np.dtype[Any]) -> bool:
    """Whether the steps of a chain get host data of this type as float32."""
    return dtype.type is np.float16


def widened_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type in which the steps of a chain get host data of this one."""
    return FLOAT32 if is_widened(dtype) else dtype
