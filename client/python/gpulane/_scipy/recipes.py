"""Remembers the steps of a call on Arrays, for the next call like it.

Checking a function's arguments and designing its filter take longer than most kernels. Given chains
in place of the Arrays, a function does all that without seeing an element. So the chains that it
returns are right for any Arrays of the same types and shapes.
"""

import copy
import functools
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

from gpulane._expr.chain import Chain, value_of
from gpulane._expr.graph import HostArray
from gpulane._rpc.arrays import ArrayRef
from gpulane._scipy.data import Data
from gpulane._scipy.library import warnings_raised
from gpulane._scipy.recording import Graph
from gpulane.array._array import Array, client_for, lazy_of
from gpulane.array._graph import SMALL_BYTES

P = ParamSpec("P")
T = TypeVar("T")

_MAX_RECIPES = 256
# Of one recipe: its steps, and the size of its filters and tables.
_MAX_STEPS = 256
_MAX_BYTES = 256 << 10
# Of a list or a tuple among the arguments.
_MAX_ITEMS = 64


class _Recipe:
    """What a function returned for stand-ins."""

    def __init__(self, returned: object, stand_ins: Sequence[Data]) -> None:
        self._several = isinstance(returned, tuple)
        # Those that are no chains are NumPy's tables of frequencies and times.
        self._results: tuple[Any, ...] = returned if isinstance(returned, tuple) else (returned,)
        self._graph = Graph([each for each in self._results if isinstance(each, Chain)])
        self._stand_ins = [*map(value_of, stand_ins)]

    def is_small(self) -> bool:
        arrays = [each.array for each in self._graph.inputs() if isinstance(each, HostArray)]
        arrays += [each for each in self._results if not isinstance(each, Chain)]
        return len(self._graph.steps) <= _MAX_STEPS and sum(x.nbytes for x in arrays) <= _MAX_BYTES

    def follow(self, arrays: Sequence[Array]) -> object:
        nodes = {x: lazy_of(array).node for x, array in zip(self._stand_ins, arrays, strict=True)}
        made = iter(self._graph.record(client_for(None, *arrays), nodes))
        results = [Array(next(made)) if isinstance(x, Chain) else x.copy() for x in self._results]
        return tuple(results) if self._several else results[0]


# None stands for a call that has to be made each time.
_RECIPES: dict[Hashable, _Recipe | None] = {}


def remembered(function: Callable[P, T]) -> Callable[P, T]:
    parameters = [*inspect.signature(function).parameters]

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> T:
        given = [*arguments, *keywords.values()]
        arrays = {id(each): each for each in given if isinstance(each, Array)}
        if not arrays:
            return function(*arguments, **keywords)
        output = dict(zip(parameters, arguments, strict=False), **keywords).get("output")
        keys = [_key_of(each, [*arrays]) for each in given]
        if None in keys or isinstance(output, (Array, np.ndarray)):
            return function(*arguments, **keywords)
        try:
            recipe = _RECIPES[key := (function, *keywords, *keys)]
        except KeyError:
            if len(_RECIPES) >= _MAX_RECIPES:
                _RECIPES.clear()
            recipe = _RECIPES[key] = _recipe_for(function, arguments, keywords, arrays)
        if recipe is None:
            return function(*arguments, **keywords)
        return cast("T", recipe.follow([*arrays.values()]))

    return call


def _key_of(argument: Any, arrays: Sequence[int] = ()) -> Hashable:
    """All that a function can see of it, or else None. `arrays` has the ids of the Arrays."""
    kind = type(argument)
    if kind is Array and arrays:
        return arrays.index(id(argument)), argument.dtype, argument.shape
    if argument is None or kind in (bool, int, str, type) or isinstance(argument, np.dtype):
        return kind, argument
    if kind in (float, complex):
        # Equality takes -0.0 for 0.0.
        return kind, repr(argument)
    if kind in (tuple, list) and len(argument) <= _MAX_ITEMS:
        items = [*map(_key_of, argument)]
        return None if None in items else (kind, *items)
    if kind is np.ndarray or isinstance(argument, np.generic):
        plain = argument.nbytes <= SMALL_BYTES and not argument.dtype.hasobject
        return (kind, argument.dtype, argument.shape, argument.tobytes()) if plain else None
    return None


def _recipe_for(
    function: Callable[..., object],
    arguments: Sequence[object],
    keywords: Mapping[str, object],
    arrays: Mapping[int, Array],
) -> _Recipe | None:
    stand_ins = {
        identity: Data(Chain(ArrayRef("", x.dtype, x.shape)), x.dtype, x.shape)
        for identity, x in arrays.items()
    }
    # The steps refer to NumPy's arrays, which the caller may change later. The memo puts the
    # stand-ins in the Arrays' places.
    arguments, keywords = copy.deepcopy((arguments, keywords), memo=dict(stand_ins))
    try:
        with warnings_raised():
            recipe = _Recipe(function(*arguments, **keywords), [*stand_ins.values()])
    except Exception:
        # It needs the elements, or it warns, or it is wrong and will raise again.
        return None
    return recipe if recipe.is_small() else None
