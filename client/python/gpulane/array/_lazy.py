"""Values that never change, and the steps that all of the namespace is written in."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpulane._client import Client
from gpulane._expr import chain as chains
from gpulane._expr import steps
from gpulane._expr.chain import Chain, value_of
from gpulane._expr.functions import Function
from gpulane._expr.graph import GpuInput, HostArray, Result, Step, Value
from gpulane._gpu.device_array import tensor_of
from gpulane._rpc.arrays import Dtype, Shape, accept, dtype_from
from gpulane._rpc.errors import InvalidArgumentError
from gpulane.array._evaluator import MAX_INPUTS, evaluator_of
from gpulane.array._graph import Node, operands_of

Number: TypeAlias = bool | int | float | complex
Operand: TypeAlias = "Lazy | Number"

# The steps that are right for an operand of any length, and so need not wait for that.
_FOR_ANY_LENGTH = ("transform", "reduce", "scan", "sort")


class Lazy:
    """The program's hold on a node, which is kept once computed for as long as this lives."""

    __slots__ = ("__weakref__", "client", "node")

    def __init__(self, client: Client, node: Node) -> None:
        self.client = client
        self.node = node
        node.holder = weakref.ref(self)

    @staticmethod
    def of(client: Client, node: Node) -> Lazy:
        """A node has one holder at most."""
        return (node.holder and node.holder()) or Lazy(client, node)

    @property
    def dtype(self) -> Dtype:
        return self.node.dtype

    @property
    def ndim(self) -> int:
        return len(self.node.shape)

    @property
    def shape(self) -> Shape:
        """If it depends on the data, this computes."""
        if self.node.bounded:
            evaluator_of(self.client).compute(self.node)
        return self.node.shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def fetch(self) -> NDArray[Any]:
        """The elements, in memory that is the caller's own."""
        return evaluator_of(self.client).fetch(self.node)

    def part_in_client(self, key: tuple[Any, ...]) -> Lazy | None:
        """What a basic index reads from it, if its elements are in the client already."""
        if not isinstance(state := self.node.state, HostArray):
            return None
        part = np.asarray(state.array[key])
        return Lazy(self.client, Node(HostArray(part)))

    def astype(self, like: DTypeLike) -> Lazy:
        dtype = dtype_from(like)
        return self if dtype == self.dtype else apply(lambda x: x.astype(dtype), self)

    def reshape(self, shape: Shape) -> Lazy:
        return self if shape == self.shape else apply(lambda x: x.reshape(shape), self)

    def flatten(self) -> Lazy:
        return self if self.ndim == 1 else self.reshape((self.size,))

    def broadcast_to(self, shape: Shape) -> Lazy:
        return self if shape == self.shape else apply(lambda x: x.broadcast_to(shape), self)

    def transpose(self, axes: Sequence[int]) -> Lazy:
        if list(axes) == list(range(self.ndim)):
            return self
        if len(axes) != self.ndim:
            # To the daemon, no axes would mean all of them in reverse.
            raise InvalidArgumentError(f"the axes are {axes} but the array has {self.ndim}")
        return apply(lambda x: x.transpose(axes), self)

    def take(self, indices: Lazy, axis: int | None = None) -> Lazy:
        return apply(lambda x, at: x.take(at, axis), self, indices)

    def scatter(self, positions: Lazy, values: Operand) -> Lazy:
        return apply(Chain.scatter, self, positions, values)

    def nonzero_positions(self) -> Lazy:
        """In C order."""
        return apply(lambda x: x.argfilter(x), self.astype(bool))


def capture(client: Client, source: object) -> Lazy:
    """What host data, a tensor on a GPU, a stored array or a chain has now."""
    if (tensor := tensor_of(source)) is not None:
        source = Chain(GpuInput(tensor))
    given = source if isinstance(source, Chain) else accept(source)
    return Lazy(client, evaluator_of(client).capture(given))


def sequence(
    client: Client, shape: Shape, start: float = 0, step: float = 1, dtype: DTypeLike = np.int64
) -> Lazy:
    if not shape:
        return capture(client, np.asarray(start, dtype))
    return apply(lambda: chains.sequence(shape, start, step, dtype), client=client)


def transform(function: Function, *operands: Operand, client: Client | None = None) -> Lazy:
    # Only a step's input counts against the limit on inputs, so a number had better not be that.
    swap = len(operands) == 2 and not isinstance(operands[0], Lazy)
    source, *others = map(_value_of, operands[::-1] if swap else operands)
    step = steps.transform(function, source, others, swap=swap)
    return _record(_client_of(operands, client), step, ("result",))[0]


def concatenate(parts: Sequence[Lazy], axis: int) -> Lazy:
    if not parts:
        raise InvalidArgumentError("there are no arrays to join")
    if len(parts) > MAX_INPUTS:
        starts = range(0, len(parts), MAX_INPUTS)
        return concatenate([concatenate(parts[i : i + MAX_INPUTS], axis) for i in starts], axis)
    return apply(lambda *each: chains.concatenate(each, axis), *parts)


def apply(
    build: Callable[..., Chain],
    *operands: Operand,
    client: Client | None = None,
    settings: Hashable = None,
) -> Lazy:
    """Records the one step that `build` adds to the chains that stand for the operands.

    Args:
        client: Needed only if no operand has one.
        settings: All that the result's type and shape depend on, of the step's settings.
    """
    [result] = apply_all(lambda *each: [build(*each)], *operands, client=client, settings=settings)
    return result


def apply_all(
    build: Callable[..., Iterable[Chain]],
    *operands: Operand,
    client: Client | None = None,
    settings: Hashable = None,
) -> list[Lazy]:
    """As `apply`, for a step with several results."""
    client = _client_of(operands, client)
    built = build(*[Chain(_value_of(each)) for each in operands])
    results = cast("list[Result]", [*map(value_of, built)])
    return _record(client, results[0].step, tuple([each.name for each in results]), settings)


def _value_of(operand: Operand) -> Value:
    return operand.node if isinstance(operand, Lazy) else value_of(operand)


def _client_of(operands: Iterable[Operand], client: Client | None) -> Client:
    for each in operands:
        if isinstance(each, Lazy) and each.client is not (client := client or each.client):
            raise InvalidArgumentError("the arrays are of two clients; move one with to_device")
    return cast("Client", client)


def _record(
    client: Client, step: Step, names: tuple[str, ...], settings: Hashable = None
) -> list[Lazy]:
    evaluator, operands = evaluator_of(client), operands_of(step)
    for node in operands:
        if node.bounded and _needs_lengths(step, operands):
            evaluator.compute(node)
    evaluator.cut_if_due()
    return [Lazy(client, node) for node in evaluator.record(step, names, settings)]


def _needs_lengths(step: Step, operands: Iterable[Node]) -> bool:
    return step.operation not in _FOR_ANY_LENGTH or len({x for x in operands if x.shape}) > 1
