"""The type for a fault in the cameras' setup, which a program reports and then works around."""

from typing import NamedTuple


class Problem(NamedTuple):
    """Why something is unknown or had to be assumed, and what the user can do about it."""

    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.cause}: {self.remedy}"
