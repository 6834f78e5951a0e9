"""The divers' sign languages: from the labels of single frames to confirmed commands.

Start with `session.py`, which runs everything else. None of this folder imports ROS.

    language.py       the signs and their meanings, from a YAML file such as caddian.yaml
    grammar.py        which sequences of signs are messages
    stop.py           the detector of the stop sign, which runs first on every frame
    stop_record.py    keeps a stop in force while caddian_node restarts
    vocabulary.py     warns where the model's labels and the language's signs differ
    clock.py          the time between frames, and faults of their stamps
    signers.py        one decoder for each diver in view, and whose turn it is
    decoder/          turns one diver's frames into signs and messages
    confirmation.py   tells a confirmation from a message that has lost a sign
    states.py         the session's table of transitions
    reports.py        what the session gives out: signs, statuses and commands
"""
