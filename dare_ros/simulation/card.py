"""Draw a card of a language's signs for divers to learn from, as `dare signs` writes it."""

from dataclasses import replace

import numpy as np

from dare_ros.caddian.language import Language
from dare_ros.simulation.dive import usual_gloves
from dare_ros.simulation.diver import Posture, build_diver
from dare_ros.simulation.gloves import GloveKind
from dare_ros.simulation.idle_arms import both_arms
from dare_ros.simulation.scenes import FACING_CAMERA, UnderwaterScene
from dare_ros.simulation.signs import all_forms, hands_in, signing_arms
from dare_ros.simulation.water import Water
from onboard_common.arrays import Array
from onboard_common.images.drawing import contact_sheet, draw_text
from onboard_common.simulation.shapes import unit

TILE_SIDE = 280  # pixels
COLUMNS = 4
LINE_HEIGHT = 20  # pixels
LINE_LENGTH = 28  # characters that fit across a tile
FOCAL = 600.0  # pixels
DISTANCE = 1.3  # metres to the hands
HAND_MARGIN = 30  # pixels of the whole frame that are shown around the hands
NEATNESS = 1000  # as `sample_arm` takes it; this gives each sign's textbook form
BACKDROP_COLOUR = (235, 200, 140)  # pale blue


def draw_card(language: Language) -> Array:
    """Return a BGR picture with one tile for each sign, captioned with its meaning.

    A sign that the simulator cannot form gets a black tile. A hand shape that counts as a rest is
    shown too.
    """
    water, gloves, forms = _studio_water(), usual_gloves(language), all_forms()
    blank = np.zeros((TILE_SIDE, TILE_SIDE, 3), np.uint8)
    tiles = []
    for sign in (*language.signs, *(rest for rest in language.rests if rest in forms)):
        picture = _render_close_up(sign, water, gloves) if sign in forms else blank.copy()
        draw_text(picture, sign, 2, 18)
        *upper_lines, caption = _caption_lines(_roles(sign, language))
        for row, line in enumerate(reversed(upper_lines), 1):
            draw_text(picture, line, 2, TILE_SIDE - 7 - row * LINE_HEIGHT)
        tiles.append((picture, caption))
    return contact_sheet(tiles, COLUMNS, (TILE_SIDE, TILE_SIDE))


def _studio_water() -> Water:
    """Return water with a plain backdrop, even white light, and no haze, blur or noise."""
    water = Water.random(np.random.default_rng(0), DISTANCE, hand_pixels=100)
    light = replace(
        water.light, colour=np.full(3, 520.0), direction=unit((0, -1, -1)), ambient=0.7, fading=0.0
    )
    return Water(
        backdrop=np.full_like(water.backdrop, BACKDROP_COLOUR),
        vignette=np.ones_like(water.vignette),
        light=light,
        floor=None,
        blur=0.1,
        motion=np.zeros(2),
        noise=0,
        jpeg_quality=98,
    )


def _render_close_up(sign: str, water: Water, gloves: GloveKind) -> Array:
    """Return a square picture of the hands that show a sign."""
    random = np.random.default_rng(0)
    right, left = both_arms(signing_arms(sign, random, NEATNESS), random)
    diver = build_diver(right, left, Posture(lean=10, knees=40), outfit=0, gloves=gloves)
    placed = replace(diver, raised=hands_in(sign)).moved(FACING_CAMERA, (0, 0, DISTANCE + 0.3))
    scene = UnderwaterScene(sign, [placed], [], water, FOCAL, 0.0)

    boxes = scene.boxes(scene.held_up)
    top_left, bottom_right = boxes[:, :2].min(0), boxes[:, 2:].max(0)
    centre = (top_left + bottom_right) / 2
    half_side = 0.5 * (bottom_right - top_left).max() + HAND_MARGIN
    window = (*(centre - half_side), *(centre + half_side))
    return scene.photograph(random, window=window, width=TILE_SIDE, oversampling=2)


def _caption_lines(roles: list[str]) -> list[str]:
    """Return the roles on one line if they fit, and otherwise on a line each."""
    joined = "; ".join(roles)
    return [joined] if len(joined) <= LINE_LENGTH else roles


def _roles(sign: str, language: Language) -> list[str]:
    """Return the words for every role of the sign in the language."""
    punctuation = {
        language.start: "begins each order",
        language.end: "ends the message",
        language.delimiter: "ends a number",
    }
    roles = [punctuation[sign]] if sign in punctuation else []
    if sign in language.rests:
        roles.append("no sign: it counts as a rest")
    if language.confirm_hold and sign in language.confirmation:
        roles.append(f"for over {language.confirm_hold:g} s: confirms")
    elif sign in language.confirmation and sign not in language.message_signs:
        roles.append("confirms")
    if sign in language.digits:
        roles.append(str(language.digits[sign]))
    roles += (_describe_order(each, language) for each in language.phrases if each[0] == sign)
    if immediate := language.immediate.get(sign):
        roles.append(f"alone for {immediate.hold:g} s: {immediate.order}")
    return roles


def _describe_order(phrase: tuple[str, ...], language: Language) -> str:
    """Return the role of a phrase's first sign, such as "order: up N m"."""
    name = language.phrases[phrase]
    rule = language.orders[name]
    numbers = " by ".join([f"N {rule.unit}"] * rule.numbers)
    lead = f"then {' '.join(phrase[1:])}" if phrase[1:] else "order"
    return f"{lead}: {name} {f'[{numbers}]' if rule.optional else numbers}".strip()
