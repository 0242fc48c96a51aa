"""Arrays that stay on a device between calls."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, NoReturn

from numpy.typing import DTypeLike

from gpulane._expr.chain import Chain
from gpulane._fleet.attempt import Deadline, Task
from gpulane._fleet.deleter import Held
from gpulane._rpc.arrays import Array, Dtype, Shape, spell
from gpulane._rpc.contract import message
from gpulane._rpc.errors import NotFoundError
from gpulane._session import Session
from gpulane._transport.options import Options, Transport

if TYPE_CHECKING:
    from typing_extensions import Self


class StoredArray(Chain):
    """An array on a device, from `Client.put`. It cannot be changed, and chains can start from it.

    It is deleted when neither a variable nor a chain refers to it, at the end of a `with` block,
    when its client closes, and when the program exits.
    """

    __slots__ = ("_held", "_session")

    def __init__(self, session: Session, held: Held) -> None:
        super().__init__(held)
        self._session = session
        self._held = held

    @property
    def handle(self) -> str:
        """Names it to `Client.attach`, and after an @ to the command line."""
        return self._held.handle

    @property
    def dtype(self) -> Dtype:
        return self._held.dtype

    @property
    def shape(self) -> Shape:
        return self._held.shape

    @property
    def nbytes(self) -> int:
        return self._held.nbytes

    @property
    def device(self) -> int:
        """The index of the device that holds it."""
        return self._held.device

    def get(
        self,
        *,
        out: Array | None = None,
        timeout: float | None = None,
        transport: Transport = "auto",
    ) -> Array:
        """Downloads it, as `numpy.asarray` does too."""
        return self._session.get(self._held, Options(out=out, timeout=timeout, transport=transport))

    def delete(self, *, timeout: float | None = 10) -> None:
        """Deletes it now, even if it was attached or detached. It may be gone already."""
        request = message("DeleteArrayRequest", handle=self.handle)
        with contextlib.suppress(NotFoundError):
            Task(self._held.daemon, Deadline(timeout)).call("DeleteArray", request)
        self.detach()

    def detach(self) -> str:
        """Lets it outlive this program, until it is deleted or expires. Returns its handle."""
        self._held.daemon.janitor.disown(self._held)
        return self.handle

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._held.release()
        self._held.daemon.janitor.catch_up()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a stored array is on the device, so it has to be copied")
        return self.get() if dtype is None else self.get().astype(dtype, copy=False)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a stored array cannot be pickled; give its handle to Client.attach")

    def __repr__(self) -> str:
        return f"<gpulane.StoredArray {spell(self.dtype, self.shape)} on device {self.device}>"
