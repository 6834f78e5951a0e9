"""Errors that the user can fix. Our programs print them as one line, without a traceback."""

from pydantic import ValidationError

from onboard_common.progress import printable


class InputError(Exception):
    """A path, file, model or setting cannot be used."""

    def __str__(self) -> str:
        return printable(super().__str__())  # the text may quote a file


class BadFrameError(InputError):
    """One frame cannot be used, and the stream goes on without it.

    `cause` is the short name under which the diagnostics count the dropped frame.
    """

    def __init__(self, text: str, cause: str = "unusable") -> None:
        super().__init__(text)
        self.cause = cause


def first_problem(error: ValidationError) -> str:
    """Describe the first invalid field of a pydantic error in one line."""
    problem = error.errors()[0]
    place = ".".join(str(part) for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
