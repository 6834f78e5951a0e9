"""The decoder: from one diver's frame labels to signs and messages.

The problem
-----------
A classifier labels each frame on its own, and some labels are wrong or missing. The decoder must
outvote those, and yet never drop a real sign, because `mosaic 1` and `mosaic 12` are both valid.
When it cannot be sure it refuses the message. A wrong command is far worse than a refusal.

The algorithm
-------------
It is a Viterbi beam search over a hidden semi-Markov model, constrained by the grammar, with a
garbage model for rejection. Small speech recognisers work in the same way.

The hidden states are *holds*, in which the diver shows one sign, and the *gaps* between them.
"Semi-Markov" means that their lengths are scored too. A *path* is one way to cut all frames so far
into holds and gaps. Its cost is a negative log probability, so lower is better:

    cost = the frames that contradict the path            (evidence.py, noise.py)
         + its holds and gaps that have an unusual length  (pace.py)
         + its signs, its slips and its unseen signs       (transitions.py)

Each path also parses its signs. It is idle between messages, or within a message, or in the
*garbage state*, which means that the diver may be within a message that was not followed. A path
gets there by a *slip*, which is a sign that the grammar forbids, or by assuming a sign that no
frame showed. It leaves only at the end sign or after a long rest. This matters because the start
sign also separates orders, so the tail of a message looks like a whole one.

For each frame, `Decoder.update` does this:

1. Score the frame under every sign, and under a rest (evidence.py).
2. If the frame differs from the last, let each path end its hold or begin one (transitions.py).
3. Merge equal paths, and prune the worst (beam.py).
4. If the best path has ended a message, accept it, refuse it, or wait (decisions.py). A *rival* is
   a path that disagrees and costs less than `margin` more. One rival is enough to refuse.

For example, after `start_comm mosaic` come five frames of `one`, one of `two`, and five of `one`.
The path with a single hold of `one` pays for one misread frame. The path `one two one` pays for two
more signs, three short holds and two missing gaps. That is far more, so the number is 1.

Where to make a change
----------------------
    a cost or a time                                 settings.py
    what a frame's probabilities are worth           evidence.py, `ObservationModel._costs`
    how long a burst of misreads is outvoted         noise.py
    how unevenly a diver may sign                    pace.py
    a new explanation of the frames                  transitions.py, `Transitions.begin_hold`
    how well a sign must be seen                     transitions.py, `Transitions.is_clear`
    when a message is accepted                       decisions.py, `Decoder._decide`
    which messages are valid                         ../grammar.py, or the language file

paths.py has the data types. Read it first, and then decisions.py, beam.py and transitions.py.
"""
