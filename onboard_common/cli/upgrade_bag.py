"""`upgrade-bag`, of both commands."""

from pathlib import Path
from typing import Annotated

import typer


def upgrade_bag(
    bag: Annotated[Path, typer.Argument(help="A bag that an earlier release wrote or fed.")],
    output: Annotated[Path, typer.Option(help="The new bag: a folder, or a file for a file.")],
) -> None:
    """Copy a bag with today's fields added to our messages, so that `ros2 bag play` plays it."""
    from onboard_common.bags import upgrade

    upgrade.upgrade_bag(bag, output)
    print(f"wrote {output}")
