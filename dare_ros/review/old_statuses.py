"""Infer the cause, the reason and the times of a status from a bag of an earlier release.

Those releases did not record them, and the review page needs them to draw a message's card.
"""

from collections.abc import Sequence
from dataclasses import replace

from dare_ros.caddian.reports import NO_SPAN, Cause, Refusal, Span, State, Status
from dare_ros.review.frame_history import FrameRecord, sign_runs

Frames = Sequence[FrameRecord]

_USUAL_CAUSES = {
    State.WAITING: Cause.STARTED,
    State.READY: Cause.READY,
    State.LISTENING: Cause.SIGN,
    State.CONFIRMING: Cause.MESSAGE,
    State.ACCEPTED: Cause.RESTED,
    State.REFUSED: Cause.REFUSED,
    State.STOPPED: Cause.STOP,
}
_NOT_CAUSED_BY_A_SIGN = (Refusal.TIMEOUT, Refusal.CANCELLED, Refusal.CAMERA_GAP, Refusal.BAD_STAMPS)


def with_cause(status: Status, before: Status) -> Status:
    """Return the status with its cause and its reason filled in, if they are missing.

    The cause follows from its state and from the status `before`. The reason is cut from its text.
    """
    if status.cause:
        return status
    if not status.refusal or status.state not in (State.WAITING, State.REFUSED):
        return replace(status, cause=_USUAL_CAUSES[status.state])
    reason = status.text.removeprefix("refused: ").rsplit("; ", 1)[0]
    if before.state == State.WAITING and before.reason == reason:
        cause = Cause.TAIL_ENDED  # the same refusal again, now that the diver has stopped signing
    else:
        cause = Cause.INTERRUPTED if status.state == State.WAITING else Cause.REFUSED
    return replace(status, cause=cause, reason=reason)


def with_times(status: Status, before: Status, frames: Frames) -> Status:
    """Return the status with the spans of its signing and its fault filled in, if both are missing.

    They are found by looking for its signs in the `frames` that led up to it.
    """
    if status.signing != NO_SPAN or status.fault != NO_SPAN or not frames:
        return status
    runs = [run.frames for run in sign_runs(frames)]
    message = _find_signs(status.signs, runs)
    fault: Frames = ()
    if status.drops_message and (status.refusal in _NOT_CAUSED_BY_A_SIGN or not runs):
        fault = frames[-2:]
    elif status.drops_message:  # the last sign caused it
        fault = runs[-1]
        message.append(fault)

    signing = Span(message[0][0].stamp, message[-1][-1].stamp) if message else NO_SPAN
    if before.state == State.CONFIRMING and status.state == State.ACCEPTED and runs:
        signing = Span(before.signing.start, runs[-1][-1].stamp)  # with its confirmation
    fault_span = Span(fault[0].stamp, fault[-1].stamp) if fault else NO_SPAN
    return replace(status, signing=signing, fault=fault_span)


def _find_signs(signs: Sequence[str], runs: Sequence[Frames]) -> list[Frames]:
    """Return the latest runs that show those signs in order, searching back from the last sign."""
    earlier_runs = reversed(runs)  # one iterator, so that each search goes on from the last
    found = [
        next((run for run in earlier_runs if run[0].label == sign), None)
        for sign in reversed(signs)
    ]
    return [run for run in reversed(found) if run]
