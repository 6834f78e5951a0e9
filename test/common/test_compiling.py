"""Compiled functions survive a damaged or read-only cache."""

import sys

from support import run

KERNEL = """
from onboard_common.compiling import compiled

@compiled("i8(i8)")
def double(x):
    return 2 * x

print(double(21), sum(double.stats.cache_hits.values()))
"""


def test_a_function_runs_without_a_cache_and_a_damaged_cache_is_rebuilt(tmp_path):
    script, cache = tmp_path / "kernel.py", tmp_path / "__pycache__"
    script.write_text(KERNEL)

    def answer_and_hits():
        # Nothing can be made below a file, not even by root: it stands for a read-only folder.
        nowhere = (f"{name}={script}/x" for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"))
        return run("env", *nowhere, sys.executable, script).stdout.split()

    cache.touch()
    assert answer_and_hits() == ["42", "0"]
    cache.unlink()
    answer_and_hits()
    for path in cache.iterdir():
        path.write_bytes(path.read_bytes()[:40])
    assert [answer_and_hits(), answer_and_hits()] == [["42", "0"], ["42", "1"]]
