"""Passes a call's arrays through two ring buffers in shared memory, while the device copies too.

`Windows` in proto/gpulane/v1/service.proto has the protocol.
"""

from collections import deque
from collections.abc import Callable, Iterable

from gpulane._fleet.arena import Lease
from gpulane._rpc.arrays import MIB, Bytes
from gpulane._rpc.contract import Message, message
from gpulane._rpc.errors import malformed
from gpulane._rpc.local_connection import LocalConnection
from gpulane._rpc.stub import Caller
from gpulane._transport.copier import Copier, Copy

# A window has this many pieces under way, unless they would then not repay their threads.
_PIECES = 16
_MIN_PIECE_BYTES = MIB
# More threads than this would slow a small window down.
_BYTES_PER_HELPER = 8 * MIB
_MIN_HELPERS = 3


class _Ring:
    """One window and the arrays that pass through it. Bytes are counted from the call's start."""

    def __init__(self, window: Bytes, *, inward: bool) -> None:
        self.window = window
        self.total = self.done = 0
        self.copies: deque[Copy] = deque()
        self._inward = inward
        self._piece = max(window.size // _PIECES, _MIN_PIECE_BYTES)
        self._helpers = max(window.size // _BYTES_PER_HELPER, _MIN_HELPERS)
        self._begun = 0
        # What is left of each.
        self._arrays: deque[Bytes] = deque()

    def add(self, array: Bytes) -> None:
        self.total += array.size
        if array.size:
            self._arrays.append(array)

    def begin_copies(self, end: int, copier: Copier) -> None:
        while self._begun < min(end, self.total):
            at, array = self._begun % self.window.size, self._arrays.popleft()
            size = min(self._piece, array.size, end - self._begun, self.window.size - at)
            if size < array.size:
                self._arrays.appendleft(array[size:])
            shared, own = self.window[at : at + size], array[:size]
            self.copies.append(Copy(shared, own) if self._inward else Copy(own, shared))
            self._begun += size
            # This thread is about to do the first itself.
            if len(self.copies) > 1:
                copier.offer(self.copies[-1], self._helpers)

    def finish_copy(self) -> None:
        """The first, and with it those that other threads have finished meanwhile."""
        self._finish_first()
        while self.copies and self.copies[0].over:
            self._finish_first()

    def _finish_first(self) -> None:
        self.copies[0].finish()
        self.done += self.copies.popleft().size


class Windows:
    """For one call."""

    def __init__(self, lease: Lease, split: int, inputs: Iterable[Bytes], copier: Copier) -> None:
        """The first `split` bytes of the lease are for the inputs, and the rest for the outputs."""
        region, middle = lease.region, lease.start + split
        # The fields of the message Windows.
        self.spans = {
            "input": region.span(lease.start, split)._asdict(),
            "output": region.span(middle, lease.end - middle)._asdict(),
        }
        self._copier = copier
        self._input = _Ring(region.memory()[lease.start : middle], inward=True)
        self._output = _Ring(region.memory()[middle : lease.end], inward=False)
        for array in inputs:
            self._input.add(array)

    def pump(
        self,
        connection: LocalConnection,
        caller: Caller,
        place: Callable[[Message], Bytes | None],
    ) -> Message:
        """Moves all arrays of a call that has been sent, and gives its answer.

        `place` gets each output, perhaps twice, and gives the memory of a new one that passes.
        """
        rings = self._input, self._output
        try:
            answer = self._until_answered(connection, caller, place)
            if answer.HasField("run"):
                self._expect(answer.run.outputs, place)
                self._output.begin_copies(self._output.total, self._copier)
                while self._output.copies:
                    self._output.finish_copy()
            return answer
        finally:
            for copy in (copy for ring in rings for copy in ring.copies):
                copy.cancel()

    def _until_answered(
        self,
        connection: LocalConnection,
        caller: Caller,
        place: Callable[[Message], Bytes | None],
    ) -> Message:
        inward, outward, copier = self._input, self._output, self._copier
        inward.begin_copies(inward.window.size, copier)
        while True:
            busy = bool(inward.copies or outward.copies)
            response = connection.poll() if busy else connection.receive(caller)
            if response is None:
                caller.check_in_time()
                self._finish_copy(connection, caller)
            elif response.HasField("progress"):
                progress = response.progress
                self._expect(progress.outputs, place)
                if progress.output_bytes > outward.total:
                    raise malformed()
                inward.begin_copies(progress.input_bytes + inward.window.size, copier)
                outward.begin_copies(progress.output_bytes, copier)
            else:
                return response

    def _finish_copy(self, connection: LocalConnection, caller: Caller) -> None:
        inward, outward = self._input, self._output
        # Whichever is behind, so that neither direction waits for the whole of the other.
        behind = not inward.copies or len(outward.copies) > len(inward.copies)
        (outward if behind else inward).finish_copy()
        progress = {"input_bytes": inward.done, "output_bytes": outward.done}
        told = message("ExchangeRequest", id=connection.id, progress=progress)
        connection.send([told.SerializeToString()], caller)

    def _expect(self, outputs: Iterable[Message], place: Callable[[Message], Bytes | None]) -> None:
        for output in outputs:
            if (memory := place(output)) is not None:
                self._output.add(memory)
