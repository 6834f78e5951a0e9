"""The numbers by which the decoder is tuned."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DecoderSettings:
    """The decoder's parameters. Costs are negative log probabilities, in nats.

    A cost of 2.3 makes an explanation ten times less likely. `margin`, `quiet_time` and
    `message_timeout` are also parameters of caddian_node. After changing any value, run
    `python -m benchmarks.commands` and `python -m benchmarks.safety`.
    """

    # Deciding (decisions.py).

    # Nats by which a message must beat every rival. More gives fewer wrong commands, and more
    # refusals.
    margin: float = 5.0
    # Seconds of rest that make a diver ready after start-up or an error. More makes it rarer that
    # the tail of a message is taken for a whole one, and the diver waits longer.
    quiet_time: float = 5.0
    # Seconds without a sign that drop an unfinished message. More allows longer pauses.
    message_timeout: float = 10.0
    # Seconds beyond the diver's usual gap within which a further sign would have been seen. More
    # makes it rarer that a mission is cut short, and delays the read-back.
    time_to_see_a_sign: float = 0.7
    # Further seconds that a message may take to become certain. More delays a refusal.
    patience: float = 0.5
    # Seconds after its end at which a hold is reported as a sign. More gives fewer signs that the
    # decoder later revises, and reports them later.
    report_delay: float = 0.35

    # What a hold needs in order to be part of a command (transitions.py). More of any of these
    # refuses more of the brief or faint signs.

    # Seconds. In the garbage state, a hold must also be this long to make a palm after it a digit.
    min_hold: float = 0.25
    min_accepted_frames: int = 2
    # Its sign's probability, summed over its frames. A value just over 2 demands three frames, so
    # at 10 Hz this is stricter than `min_hold`.
    min_total_probability: float = 2.1

    # The observation model (evidence.py).

    # Added to every probability, because a classifier is surer than it should be. More makes
    # small probabilities count for less.
    probability_floor: float = 0.02
    # The power to which the probability of a rest is raised. The classifier is sure of a true rest,
    # so a doubtful one should count for less. More takes more faint frames for signing.
    rest_exponent: float = 3.0
    # What a signing frame costs under "any signing", as a share of what it costs under a rest.
    # More takes a jumble of labels for a rest more readily.
    any_signing_share: float = 0.6
    # How much an unaccepted frame counts in telling one sign from another. It counts in full in
    # telling signing from a rest. More lets a faint misread break a hold in two.
    unaccepted_weight: float = 0.3

    # The cost of a misread frame (noise.py). More of any cost trusts the frames more: a brief run
    # of a label is then taken for a sign, rather than outvoted.

    # Seconds. Frames that are closer than this make the same mistake, and share one cost.
    noise_step: float = 0.1
    # Steps over which the rate of misreads is averaged. More adapts more slowly.
    noise_memory: float = 600.0
    onset_penalty: float = 0.5  # nats added to the learnt cost of a burst's first step
    min_onset_cost: float = 3.3  # of that step, however common misreads are
    max_onset_cost: float = 8.0  # of that step, however rare they are
    third_step_cost: float = 2.5  # the second step's cost is learnt
    later_step_cost: float = 1.3

    # The duration model (pace.py).

    usual_hold: float = 1.0  # seconds that are expected before the diver's pace is known
    usual_gap: float = 0.3  # seconds, likewise
    # Seconds added to a gap before its logarithm is taken. More tolerates very short gaps.
    gap_offset: float = 0.4
    # The standard deviation of a steady diver's log durations. More tolerates an uneven pace, and
    # makes a missed sign harder to notice.
    min_spread: float = 0.24
    # Durations over which the pace is averaged. More adapts more slowly.
    pace_memory: float = 6.0
    # The weight of `usual_hold` and `usual_gap` as a prior, in pseudo-observations. More is harder
    # on a diver whose pace differs from them.
    usual_pace_weight: float = 0.2
    # The weight that the learnt pace keeps at the start of the next message, in the same unit. More
    # can miss an unseen sign in a quick message that follows a slow one.
    earlier_pace_weight: float = 0.6
    # A diver may do anything, so these cap the cost of an odd duration. More believes it less.
    long_hold_cost: float = 4.0
    brief_hold_cost: float = 7.5
    odd_gap_cost: float = 6.5
    # The cost of a hold of a single frame, or of less than `one_frame_time` seconds. More of either
    # takes more stray frames for misreads.
    one_frame_cost: float = 12.0
    one_frame_time: float = 0.15

    # The transitions (transitions.py). More of a cost makes that explanation a weaker rival, which
    # gives fewer refusals and less protection against it.

    sign_cost: float = 2.0  # of every sign
    slip_cost: float = 8.0  # of a sign that the grammar does not allow there
    unseen_cost: float = 5.5  # of a sign that no frame shows
    gap_after_slip_cost: float = 2.0  # the cap on the gap after a slip, where a diver may well stop
    # Seconds for which a diver lowers the hand between two equal signs. More takes more pairs of
    # equal digits for one digit with a dropout.
    repeat_gap: float = 0.35
    # Seconds that count as a rest, rather than as a gap within a message. More makes a diver wait
    # longer between messages.
    short_rest: float = 1.0
    # The cost of a gap that is shorter than `repeat_gap` or `short_rest`, where those apply.
    hurry_cost: float = 4.5
    # The longest dropout within one hold, in seconds. More joins holds that are further apart.
    max_dropout: float = 1.0
    # The cost of such a dropout. More refuses more of the messages that have one.
    dropout_cost: float = 3.0

    # The search (beam.py). More of any of these is slower, and less often loses a rival.

    max_paths: int = 32
    extra_beam_width: float = 4.0  # nats beyond twice the margin at which a path is pruned
    look_back: float = 0.95  # seconds of misread frames with which a sign may begin
    max_look_back_changes: int = 5  # changes of label within those seconds
    # The probability at which a sign is tried. Here, less is slower and loses fewer rivals.
    min_candidate_probability: float = 0.15
