"""Run a training command in a process that is forked with PyTorch already imported.

Those imports take up to ten seconds, which is longer than most of the tests' trainings. The process
still runs the installed script, and imports all of our own code afresh.
"""

import multiprocessing
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TRAINING_VERBS = ("train", "rebuild", "compare", "search", "tables")

_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(["torch._dynamo", "timm", "onnx", "sklearn.metrics"])


def is_training(command):
    program, verb, *_ = (*command, "")
    return program in ("dare", "nao-detector") and verb.startswith(TRAINING_VERBS)


def run_forked(command, timeout):
    """Return the exit status and both streams. The command is killed after `timeout` seconds."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, "stdout"), Path(folder, "stderr")]
        process = _SERVER.Process(target=_run_script, args=(command, dict(os.environ), streams))
        process.start()
        process.join(timeout)
        process.kill()
        process.join()
        return subprocess.CompletedProcess(command, process.exitcode, *map(Path.read_text, streams))


def _run_script(command, environment, streams):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    multiprocessing.set_start_method(None, force=True)  # as in a process of its own
    sys.argv = [shutil.which(command[0]), *command[1:]]
    runpy.run_path(sys.argv[0], run_name="__main__")
