"""The `dare signs` command, which draws a reference card for divers."""

from pathlib import Path
from typing import Annotated

import typer

from dare_ros.caddian.language import load_language
from dare_ros.cli.options import LanguageFile
from onboard_common.progress import note


def signs(
    output: Annotated[Path, typer.Option(help="The picture to write: NAME.png or NAME.jpg.")],
    language: LanguageFile = "",
) -> None:
    """Draw a card that shows each sign, as the camera sees it, with its meaning."""
    from dare_ros.simulation.card import draw_card
    from dare_ros.simulation.signs import all_forms
    from onboard_common.images.recording import Recorder

    chosen = load_language(language)
    if missing := [sign for sign in chosen.signs if sign not in all_forms()]:
        note(f"the renderer has no hand shape for {', '.join(missing)}: their places are blank")
    with Recorder(output, 1) as recorder:
        recorder.add(draw_card(chosen), "card.png")
    print(f"wrote {output}")
