"""A call that runs for long, and what ListJobs shows of it."""

import contextlib

from tests.harness.calls import eventually


def ones(name, length):
    generate = {"dtype": "DTYPE_FLOAT32", "shape": [length], "fill": 1}
    return {"generate": generate, "outputs": [name]}


def runaway(backend="cpu"):
    """The steps of a call that takes ten seconds on a GPU, and minutes on the CPU."""
    algorithm = "direct" if backend == "cpu" else "basic"
    return [
        ones("mask", 1 << 17),
        ones("x", 1 << 25),
        {"convolve": {"mask": {"ref": "mask"}, "algorithm": algorithm}},
        {"reduce": {"op": "REDUCTION_SUM"}},
    ]


RUNAWAY_STEPS = ["generate", "generate", "convolve", "reduce"]


@contextlib.contextmanager
def running_away(service, backend="cpu"):
    """The future of such a call, which has been submitted. Its connection is the service's."""
    before = len(jobs_of(service))
    call = service.method("Run").future({"steps": runaway(backend)}, timeout=300)
    try:
        await_jobs(service, before + 1)
        yield call
    finally:
        call.cancel()


def jobs_of(service):
    return list(service.call("ListJobs").jobs)


def await_jobs(service, count=1, where=lambda job: True):
    def listed():
        jobs = jobs_of(service)
        assert len(jobs) == count
        assert all(map(where, jobs))
        return jobs

    return eventually(listed)


def state_of(job):
    states = job.DESCRIPTOR.fields_by_name["state"].enum_type
    return states.values_by_number[job.state].name.removeprefix("JOB_STATE_")
