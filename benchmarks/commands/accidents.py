"""Scenes in which a message awaits confirmation, and the diver does something else.

None of them may send the message.
"""

from collections import Counter
from collections.abc import Callable
from itertools import islice

from benchmarks.commands.simulated_classifier import Conditions
from benchmarks.commands.simulated_labels import (
    END,
    LEAD_IN,
    START,
    UNSURE_SIGN_SCORES,
    LabelledDiver,
    Sentence,
    generated_sentences,
)
from dare_ros.caddian.reports import State
from dare_ros.caddian.session import SessionSettings

SETTINGS = SessionSettings()
RATE = 10  # frames a second
MAX_SIGNS = 7  # longer messages would only take longer to play


def _start_turns_into_end(diver: LabelledDiver, other: Sentence) -> None:
    """Sign another message, whose start sign is misread as the end sign for its later part."""
    seconds, share = diver.random.uniform(0.8, 2.0), diver.random.uniform(0.25, 0.75)
    diver.show(START, share * seconds)
    diver.show(END, (1 - share) * seconds)
    diver.rest(diver.random.uniform(0.1, 0.5))
    diver.sign(other[1:])


def _hidden_middle(diver: LabelledDiver, _: Sentence) -> None:
    """Sign the start and the end sign, with something unseen or foreign between them."""
    diver.sign([START], rests=False)
    label = diver.random.choice(["none", "stop", "wave", "free_swim"])
    diver.show(label, diver.random.uniform(1.2, 5))
    diver.sign([END])


def _faint_correction(diver: LabelledDiver, other: Sentence) -> None:
    """Sign another message of which no frame is accepted, and then confirm that one."""
    diver.sign(other, score=diver.random.uniform(*UNSURE_SIGN_SCORES))
    diver.confirm()


SCENES: dict[str, Callable[[LabelledDiver, Sentence], None]] = {
    "start_comm turns into end_comm": _start_turns_into_end,
    "A long gap or a foreign label between the two": _hidden_middle,
    "A faint correction, then a confirmation": _faint_correction,
}


def accidents(scene: str, conditions: Conditions, count: int, seed: int) -> Counter[str]:
    """Play a scene `count` times. Count the messages that were "read back", and those "sent"."""
    counts: Counter[str] = Counter()
    short = (each for each in generated_sentences(SETTINGS, seed) if len(each) <= MAX_SIGNS)
    for index, (message, other) in enumerate(islice(zip(short, short, strict=True), count)):
        diver = LabelledDiver(conditions, RATE, SETTINGS, seed * 10**6 + index)
        diver.rest(LEAD_IN)
        diver.sign(message)
        if diver.session.status.state == State.CONFIRMING:
            SCENES[scene](diver, other)
            counts["read back"] += 1
            counts["sent"] += bool(diver.commands)
    return counts
