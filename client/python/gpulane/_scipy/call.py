"""Takes a function's arrays as chains, and gives its results in the kind of those arrays."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from gpulane._client import Client
from gpulane._expr.chain import Chain, value_of
from gpulane._expr.graph import FlowInput, GpuInput, HostArray, Result
from gpulane._fleet.daemon import RemoteArray
from gpulane._gpu.device_array import tensor_of
from gpulane._gpu.tensor import TensorLike
from gpulane._rpc.halves import FLOAT32
from gpulane._scipy.data import Data
from gpulane._scipy.recording import Graph, Held
from gpulane.array._array import Array, client_for, lazy_of
from gpulane.array._evaluator import evaluator_of
from gpulane.array._graph import Node

Input: TypeAlias = Array | Chain | ArrayLike | TensorLike

# Of one request, by the contract.
_MAX_STEPS = 256


class Call:
    """One call of a public function.

    Its results are Arrays if any operand is one, else chains if any operand is one, else
    DeviceArrays if any operand is a tensor on a GPU, and else NumPy's arrays.
    """

    def __init__(self, *operands: object) -> None:
        self._operands = operands
        self._gives_arrays = any(isinstance(each, Array) for each in operands)
        self._gives_chains = not self._gives_arrays and any(isinstance(x, Chain) for x in operands)
        # By their operands' ids.
        self._tensors = {id(x): found for x in operands if (found := tensor_of(x)) is not None}

    def take(self, operand: object) -> Data:
        if not isinstance(operand, Array | Chain):
            return Data.of(self._tensors.get(id(operand), operand))
        if isinstance(operand, Chain) and self._gives_chains:
            return self._described(operand)
        return Held(lazy_of(operand, self._client))

    def give(self, result: Data, output: object = None) -> Any:
        """If `output` is an array, of the result's type and shape, it gets the result."""
        if not isinstance(output, np.ndarray | Array) and id(output) not in self._tensors:
            return self.give_all(result)[0]
        if self._gives_chains:
            raise TypeError("a chain has no elements to put in output; give a type instead")
        if isinstance(output, Array):
            output._lazy = self.give(result)._lazy
            return output
        result = _without_steps_if_empty(result)
        graph = Graph([result])
        if not isinstance(output, np.ndarray):
            self._client._compute(self._runnable([result], graph), {"out": output})
        elif _can_receive(output, graph):
            self._client.run(result, out=output)
        else:
            output[...] = np.asarray(self._arrays_of([result], graph)[0])
        return output

    def give_all(self, *results: Data) -> tuple[Any, ...]:
        results = tuple(map(_without_steps_if_empty, results))
        return results if self._gives_chains else self._arrays_of(results, Graph(results))

    def hold(self, x: Data) -> Data:
        """The same elements, which are computed once however many requests read them."""
        if self._gives_chains:
            raise NotImplementedError(
                "the steps of this call depend on its data, which a chain does not have yet; give "
                "it an array of NumPy or of gpulane.array"
            )
        return Held(Graph([x]).record(self._client)[0])

    def is_true(self, condition: Chain) -> bool:
        """Computes a single bool from what is held."""
        return bool(Graph([condition]).record(self._client)[0].fetch())

    @functools.cached_property
    def _client(self) -> Client:
        return client_for(None, *self._operands)

    def _described(self, chain: Chain) -> Data:
        if isinstance(chain, Data):
            return chain
        value = value_of(chain)
        if isinstance(value, HostArray):
            x = Data.of(value.array)
            return x.astype(FLOAT32) if value.widen else x
        if isinstance(value, GpuInput):
            x = Data.of(value.tensor)
            return x.astype(FLOAT32) if value.widen else x
        if isinstance(value, FlowInput):
            return Data(chain, value.dtype, (None, *value.row))
        if not isinstance(value, Result):
            return Data(chain, value.dtype, value.shape)
        client = _client_behind(chain) or self._client
        [found] = client.describe(chain, timeout=None).outputs
        return Data(
            chain, found.dtype, [None if found.bounded or n < 0 else n for n in found.shape]
        )

    def _arrays_of(self, results: Sequence[Data], graph: Graph) -> tuple[Any, ...]:
        """The graph is that of the results."""
        if self._gives_arrays:
            return tuple(map(Array, graph.record(self._client)))
        if tensor := next(iter(self._tensors.values()), None):
            wanted = self._runnable(results, graph)
            return tuple(self._client._compute(wanted, {"ordinal": tensor.ordinal}))
        if all(each.is_empty for each in results):
            return tuple(each.on_host for each in results)
        if not _is_one_request(graph):
            return tuple(each.fetch() for each in graph.record(self._client))
        arrays = self._client.run(*results)
        return arrays if isinstance(arrays, tuple) else (arrays,)

    def _runnable(self, results: Sequence[Data], graph: Graph) -> Sequence[Chain]:
        """The results as chains of one request, for which it may have to compute them."""
        if _is_one_request(graph):
            return results
        computed = (evaluator_of(self._client).compute(x.node) for x in graph.record(self._client))
        return [each if isinstance(each, Chain) else Chain(each) for each in computed]


def flows(x: Chain) -> bool:
    return any(isinstance(each, FlowInput) for each in Graph([x]).inputs())


def _client_behind(x: Chain) -> Client | None:
    """That of a stored array or a flow from which it starts."""
    bound = (each for each in Graph([x]).inputs() if isinstance(each, FlowInput | RemoteArray))
    return next((each.client() for each in bound if each.client), None)


def _can_receive(output: np.ndarray[Any, Any], graph: Graph) -> bool:
    """Whether the graph's result can go straight into it."""
    read = (each.array for each in graph.inputs() if isinstance(each, HostArray))
    return (
        output.flags.carray
        and output.dtype.isnative
        and output.size > 0
        and _is_one_request(graph)
        and not any(np.may_share_memory(output, each) for each in read)
    )


def _is_one_request(graph: Graph) -> bool:
    return len(graph.steps) < _MAX_STEPS and not any(isinstance(x, Node) for x in graph.inputs())


def _without_steps_if_empty(x: Data) -> Data:
    """Dask tries each function on empty arrays, on a host that may have no daemon."""
    return Data.of(np.empty(x.lengths(), x.dtype)) if x.is_empty and None not in x.shape else x
