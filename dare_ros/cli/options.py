"""Options that several `dare` commands take."""

from typing import Annotated

import typer

LeftTopic = Annotated[
    str | None, typer.Option(help="A bag's left image topic.", show_default="the one with `left`")
]
RightTopic = Annotated[
    str | None, typer.Option(help="A bag's right image topic.", show_default="the one with `right`")
]
