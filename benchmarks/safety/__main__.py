"""`python -m benchmarks.safety` plays random faulty scenes, and counts the broken rules."""

import argparse
import sys
from collections import Counter

from benchmarks.safety.dive import dives
from benchmarks.safety.rules import FORBIDDEN_MOTION, LOST_STOP, WRONG_COMMAND
from benchmarks.tables import print_table

VIOLATIONS = (WRONG_COMMAND, LOST_STOP, FORBIDDEN_MOTION)
COLUMNS = ("scenes", "frames", "commands", "palms", "moving frames", *VIOLATIONS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--language", choices=("caddian", "scuba"), default="caddian")
    arguments = parser.parse_args()
    counts = Counter[str]()
    for number, referee in enumerate(dives(arguments.scenes, arguments.seed, arguments.language)):
        counts += referee.counts
        for violation in referee.violations[:1]:
            print(f"dive {number}: {violation}", flush=True)
    print_table(COLUMNS, [[counts[each] for each in COLUMNS]])
    sys.exit(any(counts[each] for each in VIOLATIONS))


if __name__ == "__main__":
    main()
