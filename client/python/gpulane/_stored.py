"""Arrays that stay on a device between calls."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, cast

import numpy as np
from numpy.typing import DTypeLike

from gpulane._expr.chain import Chain
from gpulane._fleet.attempt import Attempt
from gpulane._fleet.daemon import RemoteArray
from gpulane._fleet.fleet import Affinity, Fleet
from gpulane._gpu.device_array import tensor_of
from gpulane._rpc.arrays import Array, Dtype, Shape, format_spec
from gpulane._rpc.contract import message
from gpulane._rpc.errors import NotFoundError, UnavailableError
from gpulane._transport.options import Options, Transport

if TYPE_CHECKING:
    from typing_extensions import Self


class StoredArray(Chain):
    """An array on a device, from `Client.put`. It cannot be changed, and chains can start from it.

    It is deleted when neither a variable nor a chain refers to it, at the end of a `with` block,
    when its client closes, and when the program exits.
    """

    __slots__ = ("_client", "_fleet", "_get", "_remote")

    def __init__(
        self,
        client: object,
        fleet: Fleet,
        remote: RemoteArray,
        get: Callable[[RemoteArray, Options], Array],
    ) -> None:
        super().__init__(remote)
        self._client = client
        self._fleet = fleet
        self._get = get
        self._remote = remote
        remote.client = weakref.ref(client)

    @property
    def handle(self) -> str:
        """Names it to `Client.attach`, and after an @ to the command line."""
        return self._remote.handle

    @property
    def dtype(self) -> Dtype:
        return self._remote.dtype

    @property
    def shape(self) -> Shape:
        return self._remote.shape

    @property
    def nbytes(self) -> int:
        return self._remote.nbytes

    @property
    def device(self) -> int:
        """The index of the device that holds it."""
        return self._remote.device

    def get(
        self,
        *,
        out: Array | None = None,
        timeout: float | None = None,
        transport: Transport = "auto",
    ) -> Array:
        """Downloads it, as `numpy.asarray` does too.

        With a tensor for `out`, or the transport "device", it is copied within the GPU.
        """
        if transport == "device" or tensor_of(out) is not None:
            run = cast("Any", self._client).run
            return cast("Array", run(self, out=out, timeout=timeout, transport=transport))
        options = Options(out=out, timeout=timeout, transport=transport)
        return self._get(self._remote, options)

    def delete(self, *, timeout: float | None = 10) -> None:
        """Deletes it now, even if it was attached or detached. It may be gone already."""

        def job(attempt: Attempt) -> None:
            with contextlib.suppress(NotFoundError):
                attempt.call("DeleteArray", message("DeleteArrayRequest", handle=self.handle))

        try:
            self._fleet.run(Affinity(stored=[self._remote]), timeout, job)
        except NotFoundError as lost:
            # To other calls the arrays of a silent daemon are lost, but it may still have them.
            address = self._remote.daemon.address
            raise UnavailableError(f"no daemon answers at {address}") from lost
        self.detach()

    def detach(self) -> str:
        """Lets it outlive this program, until it is deleted or expires. Returns its handle."""
        self._remote.disown()
        return self.handle

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._remote.release()
        self._remote.daemon.deleter.flush()

    def __array_function__(
        self,
        function: Callable[..., object],
        _: object,
        args: tuple[object, ...],
        kwargs: dict[str, object],
    ) -> object:
        """NumPy would call the method of the function's name, and so give a chain for an array."""
        if args and args[0] is self and callable(getattr(self, function.__name__, None)):
            args = self.get(), *args[1:]
        return np.empty(0).__array_function__(function, [np.ndarray], args, kwargs)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a stored array is on the device, so it has to be copied")
        return self.get() if dtype is None else self.get().astype(dtype, copy=False)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a stored array cannot be pickled; give its handle to Client.attach")

    def __repr__(self) -> str:
        return (
            f"<gpulane.StoredArray {format_spec(self.dtype, self.shape)} on device {self.device}>"
        )
