"""The `upgrade-bag` command, which both programs offer."""

from pathlib import Path
from typing import Annotated

import typer


def upgrade_bag(
    bag: Annotated[Path, typer.Argument(help="A bag with messages of an earlier release.")],
    output: Annotated[
        Path, typer.Option(help="The new bag: a folder, or a file if the old bag is a file.")
    ],
) -> None:
    """Convert a bag from an earlier release, so that `ros2 bag play` can play it.

    The copy has the fields that were added to this package's messages since. The original stays.
    """
    from onboard_common.bags import upgrade

    upgrade.upgrade_bag(bag, output)
    print(f"wrote {output}")
