"""All that a client has open to one daemon, or to a proxy or a pool of them."""

import contextlib
import math
import time

from gpulane._fleet.attempt import Task
from gpulane._fleet.deleter import Janitor
from gpulane._fleet.regions import Regions
from gpulane._rpc.contract import Message, message
from gpulane._rpc.errors import Error, FailedPreconditionError
from gpulane._rpc.stub import Link

# How many answers have to agree. A proxy that takes turns is found out by the second.
_QUESTIONS = 6


class Daemon:
    """Safe from any thread."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.janitor = Janitor(link)
        self.regions = Regions()
        # Whether it has passed a health check since it last failed.
        self.reached = False
        self.rests_until = -math.inf
        self._leads_to_one = not link.balanced
        self._ask_again = -math.inf
        self._devices: dict[int, Message] = {}

    @property
    def awake(self) -> bool:
        return self.rests_until <= time.monotonic()

    def check_leads_to_one(self, task: Task, *, afresh: bool = False) -> None:
        """Refuses if calls on one connection are seen to reach several daemons."""
        if not self.link.balanced and (afresh or time.monotonic() > self._ask_again):
            # The job itself will meet whatever else is wrong.
            with contextlib.suppress(Error):
                ids = (self.status(task).daemon_id for _ in range(_QUESTIONS))
                first = next(ids)
                self._leads_to_one = all(each == first for each in ids)
                # It may have been one daemon that restarted.
                self._ask_again = math.inf if self._leads_to_one else time.monotonic() + 10
        if not self._leads_to_one:
            raise FailedPreconditionError(
                f"{self.link.address} spreads calls over several daemons, but stored arrays, "
                "shared memory and parallel ranges need one; give the daemons' own addresses"
            )

    def status(self, task: Task) -> Message:
        response = task.call("ListDevices", message("ListDevicesRequest"))
        self._devices = {each.device.index: each.device for each in response.devices}
        return response

    def device(self, task: Task, index: int) -> Message | None:
        if index not in self._devices:
            self.status(task)
        return self._devices.get(index)
