"""The `dare simulate` and `dare render` commands, which make input without a camera."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from dare_ros.caddian.language import SHIPPED_FILES, Language, load_language
from dare_ros.cli.options import LanguageOfSentence
from onboard_common.cli.options import Seed
from onboard_common.outputs import new_output


def simulate(
    sentence: Annotated[
        str, typer.Argument(help="Signs with spaces between. They need not be grammatical.")
    ],
    output: Annotated[Path, typer.Option(help="The bag to write: NAME.mcap, or a folder.")],
    rate: Annotated[float, typer.Option(min=1, max=60, help="Stereo pairs per second.")] = 10,
    distance: Annotated[
        float, typer.Option(min=0.9, max=2.7, help="Metres from the camera to the hands.")
    ] = 1.3,
    seed: Seed = 0,
    language: LanguageOfSentence = "",
    gloves: Annotated[
        Literal["caddian", "dark", "coloured", "bare"] | None,
        typer.Option(
            help="What the diver wears on their hands.",
            show_default="caddian, or bare for the language scuba",
        ),
    ] = None,
) -> None:
    """Render a stereo bag in which a diver signs the sentence that you give."""
    from dare_ros.simulation.dive import Dive

    signs = sentence.lower().replace(",", " ").split()
    chosen = load_language(language) if language else _language_of(signs)
    dive = Dive(signs, seed, distance, gloves=gloves, language=chosen)
    dive.write(output, rate)
    print(f"wrote {output}: {dive.seconds:.1f} s of rendered dive")


def _language_of(signs: list[str]) -> Language:
    """Return the shipped language that has the most of these signs. In a tie, that is CADDIAN."""
    shipped = map(load_language, SHIPPED_FILES)
    return max(shipped, key=lambda each: len({*each.signs, *each.rests}.intersection(signs)))


def render(
    output: Annotated[Path, typer.Option(help="The new folder to write.")],
    each: Annotated[int, typer.Option(min=1, max=10000, help="Stereo pairs per class.")] = 50,
    seed: Seed = 0,
) -> None:
    """Render labelled stereo pairs to train or evaluate on.

    The pairs cover all 20 classes, and come with boxes around the hands.
    """
    from dare_ros.simulation.stills import write_stills

    with new_output(output) as folder:
        write_stills(folder, each, seed)
    print(f"wrote {output}")
