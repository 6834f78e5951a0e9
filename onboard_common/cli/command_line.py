"""Build and run a command-line program, with its handling of errors and signals."""

import re
import shlex
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import cv2
import typer

from onboard_common.errors import InputError
from onboard_common.progress import printable

TRAINING_MODULES = {"torch", "torchvision", "timm", "onnx", "matplotlib", "sklearn"}
_ENDING_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP", "SIGQUIT")]
# Matches a path that is a whole word, and one that follows `=` as in `--output=/a/b`.
_ABSOLUTE_PATH = re.compile(r"(?:^|(?<==))/.*")

ItemT = TypeVar("ItemT")
Panels = Mapping[str, Sequence[Callable[..., None]]]


def new_app(summary: str, panels: Panels | None = None) -> typer.Typer:
    """Create a program whose `--help` lists the commands under the headings of `panels`."""
    app = typer.Typer(
        help=summary, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    for heading, commands in (panels or {}).items():
        for command in commands:
            app.command(rich_help_panel=heading)(command)
    return app


def run_app(app: typer.Typer) -> None:
    """Run the program. Report an error that the user can fix as one line, with exit status 1."""
    cv2.setNumThreads(1)
    for number in _ENDING_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # `nohup` ignores SIGHUP on purpose
            signal.signal(number, _raise_keyboard_interrupt)
    try:
        app()
    except InputError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        sys.exit(f"error: {printable(cause)}")
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in TRAINING_MODULES:
            raise
        sys.exit(
            f"error: this command needs {error.name}: run `pip install '.[train]'` in the checkout"
        )


def _raise_keyboard_interrupt(*_: object) -> None:
    """Treat a signal like Ctrl-C, so that unfinished outputs are removed on the way out."""
    # A closing terminal sends several signals, and a second one would interrupt the clean-up.
    for number in _ENDING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def until_interrupted(items: Iterable[ItemT]) -> Iterator[ItemT]:
    """Yield the items of an endless input, and end normally at Ctrl-C or a like signal.

    The item at hand is finished first, so every output is whole. A second signal acts as usual.
    """
    numbers = (signal.SIGINT, *_ENDING_SIGNALS)
    usual = {each: signal.getsignal(each) for each in numbers}
    is_interrupted = False

    def restore_handlers() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def on_signal(*_: object) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        restore_handlers()

    for number, handler in usual.items():
        if handler != signal.SIG_IGN:
            signal.signal(number, on_signal)
    try:
        for item in items:
            yield item
            if is_interrupted:
                return
    finally:
        restore_handlers()


def typed_command() -> str:
    """Return the command that the user typed, for a model's manifest.

    Absolute paths are cut to their last part, so that a shared model reveals no folder names.
    """
    words = [Path(sys.argv[0]).name, *sys.argv[1:]]
    return shlex.join(_ABSOLUTE_PATH.sub(lambda path: Path(path[0]).name, word) for word in words)
