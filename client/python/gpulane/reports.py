"""What the daemon tells of its calls and of itself.

The fields are those of proto/gpulane/v1, which explains each. Times are in milliseconds unless
their names say otherwise. A daemon of 0.1 has the `revision` 1, though it sends none.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

__all__ = [
    "ArrayDescription",
    "AxisOrigin",
    "CallerTotals",
    "DaemonStatus",
    "Description",
    "Device",
    "DeviceDetails",
    "DeviceStatus",
    "DeviceUsage",
    "Job",
    "JobList",
    "Limits",
    "Report",
    "Span",
    "StepDescription",
    "StepReport",
    "Timing",
]


@dataclass(frozen=True, kw_only=True)
class Device:
    """Which device it is. `kind` is "cuda" or "cpu", and `index` is its number in `device=`."""

    kind: str
    index: int
    name: str
    uuid: str
    compute_capability: str
    multiprocessors: int
    memory_bytes: int
    copy_engines: int
    concurrent_kernels: bool


@dataclass(frozen=True, kw_only=True)
class Timing:
    """Where a call's time went. Stages overlap, so they need not add up to `total_ms`."""

    queue_ms: float
    stage_in_ms: float
    copy_in_ms: float
    kernel_ms: float
    copy_out_ms: float
    stage_out_ms: float
    total_ms: float
    bytes_in: int
    bytes_out: int


@dataclass(frozen=True, kw_only=True)
class StepReport:
    """How one step ran. The algorithm is "fused" if it shared a pass with its neighbours."""

    operation: str
    algorithm: str
    kernel_ms: float


@dataclass(frozen=True, kw_only=True)
class Span:
    """One piece of work on the device. `activity` is "copy_in", "kernel" or "copy_out"."""

    activity: str
    lane: int
    step: int
    start_ms: float
    duration_ms: float


@dataclass(frozen=True, kw_only=True)
class Report:
    """How a call ran. One that only moved a stored array has no steps, and perhaps no id."""

    request_id: str
    device: Device
    timing: Timing
    steps: tuple[StepReport, ...]
    timeline: tuple[Span, ...]
    transport: Literal[
        "local", "exchange", "unary", "stream", "shared", "parallel", "flow", "device"
    ]
    daemon_id: str
    revision: int = 1
    # Why its tensors were copied from their GPU to the host and back, or else empty.
    through_host: str = ""


@dataclass(frozen=True, kw_only=True)
class AxisOrigin:
    """Which axis of which input an axis comes from. `input` is empty if a step made it."""

    input: str
    axis: int
    reordered: bool
    reduced: bool


@dataclass(frozen=True, kw_only=True)
class ArrayDescription:
    """An array that a call would compute. If it is `bounded`, `shape` has only upper bounds."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    bounded: bool
    axes: tuple[AxisOrigin, ...]
    values_from: str


@dataclass(frozen=True, kw_only=True)
class StepDescription:
    """How one step would run."""

    operation: str
    algorithm: str
    results: tuple[ArrayDescription, ...]


@dataclass(frozen=True, kw_only=True)
class Description:
    """How a call would run. If it is past one of the daemon's limits, `refusal` says which."""

    device: Device
    steps: tuple[StepDescription, ...]
    outputs: tuple[ArrayDescription, ...]
    memory_bytes: int
    work: float
    refusal: str
    refusal_reason: str


@dataclass(frozen=True, kw_only=True)
class DeviceDetails:
    """The rest of a device's fixed properties."""

    warp_size: int
    max_threads_per_block: int
    max_block_size: tuple[int, ...]
    max_grid_size: tuple[int, ...]
    shared_memory_per_block_bytes: int
    shared_memory_per_multiprocessor_bytes: int
    constant_memory_bytes: int
    l2_cache_bytes: int
    clock_khz: int
    memory_clock_khz: int
    memory_bus_bits: int
    peers: tuple[int, ...]
    driver_version: str
    runtime_version: str


@dataclass(frozen=True, kw_only=True)
class DeviceUsage:
    """What the daemon may use of a device, and what it uses now."""

    memory_budget_bytes: int
    max_job_bytes: int
    memory_reserved_bytes: int
    lanes: int
    lanes_in_use: int
    pinned_bytes: int
    pinned_in_use_bytes: int
    jobs_running: int
    jobs_queued: int
    stored_bytes: int
    max_stored_bytes: int
    memory_held_bytes: int


@dataclass(frozen=True, kw_only=True)
class DeviceStatus:
    """All that is known of one device."""

    device: Device
    details: DeviceDetails
    usage: DeviceUsage


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The daemon's limits, for every device."""

    max_message_bytes: int
    max_queued_jobs: int
    max_queued_bytes: int
    max_reply_bytes: int
    max_region_bytes: int
    max_array_bytes: int
    max_rank: int
    max_steps: int
    max_work: float
    max_calls: int
    max_streams: int
    caller_share_percent: int
    stall_timeout_seconds: float
    min_bytes_per_second: int
    flow_idle_timeout_seconds: float
    max_run_seconds: float = 0


@dataclass(frozen=True, kw_only=True)
class DaemonStatus:
    """The daemon, its devices and their load."""

    devices: tuple[DeviceStatus, ...]
    server_version: str
    limits: Limits
    region_bytes: int
    daemon_id: str
    revision: int = 1


@dataclass(frozen=True, kw_only=True)
class Job:
    """A call that has work for a device. `state` is "queued", "running" or "waiting"."""

    request_id: str
    method: str
    caller: str
    peer: str
    uid: int | None
    user: str
    pid: int | None
    process: str
    steps: tuple[str, ...]
    state: str
    device: int | None
    age_seconds: float
    progress: float | None
    memory_bytes: int
    kernel_seconds: float


@dataclass(frozen=True, kw_only=True)
class CallerTotals:
    """What one caller uses of a daemon. All callers without credentials count as one."""

    caller: str
    jobs: int
    job_bytes: int
    kernel_seconds: float
    stored_arrays: int
    stored_bytes: int
    regions: int
    host_region_bytes: int
    device_region_bytes: int


@dataclass(frozen=True, kw_only=True)
class JobList:
    """The jobs of one daemon that a caller may see, with the oldest first, and their callers."""

    jobs: tuple[Job, ...]
    callers: tuple[CallerTotals, ...]
    is_operator: bool
