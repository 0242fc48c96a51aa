"""Asks the daemons what runs on them, and has them stop it."""

from gpulane._fleet.attempt import Attempt, Deadline
from gpulane._fleet.fleet import Fleet
from gpulane._rpc.contract import Message, message
from gpulane._rpc.errors import NotFoundError
from gpulane._rpc.revisions import Requirement


def list_jobs(fleet: Fleet, timeout: float | None) -> Message:
    """The ListJobsResponses of all daemons that answer, as one."""
    request = message("ListJobsRequest")
    answers = [*fleet.ask_each(Deadline(timeout), lambda each: _ask(each, "ListJobs", request))]
    totals: dict[str, Message] = {}
    for own in (own for answer in answers for own in answer.callers):
        total = totals.setdefault(own.caller, message("CallerTotals", caller=own.caller))
        for field, value in own.ListFields():
            if field.name != "caller":
                setattr(total, field.name, getattr(total, field.name) + value)
    return message(
        "ListJobsResponse",
        jobs=sorted((job for each in answers for job in each.jobs), key=lambda x: -x.age_seconds),
        callers=[totals[name] for name in sorted(totals)],
        is_operator=all(answer.is_operator for answer in answers),
    )


def cancel_job(fleet: Fleet, request_id: str, timeout: float | None) -> None:
    def ask(attempt: Attempt) -> NotFoundError | None:
        try:
            _ask(attempt, "CancelJob", message("CancelJobRequest", request_id=request_id))
        except NotFoundError as error:
            return error
        return None

    refusals = []
    for refusal in fleet.ask_each(Deadline(timeout), ask):
        if refusal is None:
            return
        refusals.append(refusal)
    raise refusals[0]


def _ask(attempt: Attempt, method: str, request: Message) -> Message:
    # Behind a proxy that spreads calls, the answer would be that of any one daemon.
    attempt.daemon.check_single_daemon(attempt)
    attempt.daemon.check_revision(attempt, Requirement(2, method))
    return attempt.call(method, request)
