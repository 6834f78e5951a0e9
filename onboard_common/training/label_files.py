"""Find the YOLO label file of each picture.

Exporters write no file for an empty frame, so a picture without one is background. But exporters
also change file names. So that rule is trusted only while every label file has found its picture.
"""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path
from urllib.parse import unquote

from onboard_common.images.frames import find_images
from onboard_common.progress import warn

# A class number and at least four more numbers, which tells a label file from other text files.
_ROW = re.compile(rb"^\W*\d[\d.]*([ \t]+[-+\d.eE]+){4}", re.MULTILINE)


def _roots(image: Path) -> tuple[Path, Path]:
    """Return the folders under which a picture and its label file have the same relative path.

    These are the nearest `images` folder and the `labels` folder beside it, or else the picture's
    own folder for both.
    """
    for parent in image.parents:
        if parent.name == "images" and (parent.parent / "labels").is_dir():
            return parent, parent.parent / "labels"
    return image.parent, image.parent


def usual_label_file(image: Path) -> Path:
    """Return where a picture's labels are if the exporter kept its name."""
    image = image.absolute()
    pictures, labels = _roots(image)
    return (labels / image.relative_to(pictures)).with_suffix(".txt")


def find_label_files(images: list[Path]) -> dict[Path, Path | None]:
    """Return each picture's label file, or None if the picture is background.

    A picture that may have lost its label file is left out, with a warning.
    """
    found: dict[Path, Path | None] = {}
    unlabelled = defaultdict(list)
    for image in images:
        if (label := usual_label_file(image)).is_file():
            found[image] = label
        else:
            unlabelled[_roots(image.absolute())].append(image)
    for roots, own in unlabelled.items():
        renamed, unmatched = _match_renamed(*roots)
        unsure = [image for image in own if unmatched and image.absolute() not in renamed]
        found |= {image: renamed.get(image.absolute()) for image in {*own} - {*unsure}}
        if unsure:
            warn(
                f"{len(unmatched)} label files match no picture, such as {unmatched[0]}. So the "
                f"{len(unsure)} pictures with no label file, such as {unsure[0]}, are left out: "
                "rename or remove those label files"
            )
    return {image: found[image] for image in images if image in found}


def _match_renamed(pictures: Path, labels: Path) -> tuple[dict[Path, Path], list[Path]]:
    """Return the renamed label files by their pictures, and the label files that fit no picture."""
    usual = {image: usual_label_file(image) for image in find_images(pictures)}
    by_spelling = defaultdict(set)
    for image in (image for image, label in usual.items() if not label.is_file()):
        for name in (image.stem, image.name, image.name.partition(".")[0]):
            by_spelling[_spelling(name)].add(image)
    renamed: dict[Path, Path] = {}
    unmatched = []
    for label in sorted({*labels.rglob("[!.]*.[tT][xX][tT]")} - {*usual.values()}):
        if not (label.is_file() and _ROW.search(label.read_bytes())):
            continue  # a list of classes or of pictures, or a frame with nothing in it
        fits = by_spelling[_spelling(label.stem)]
        # Several folders may hold pictures of one name, so a file matches only in its own folder.
        fits = {image for image in fits if usual[image].parent == label.parent}
        if len(fits) == 1 and not fits & renamed.keys():
            renamed[fits.pop()] = label
        else:
            unmatched.append(label)
    return renamed, unmatched


def _spelling(name: str) -> str:
    """Return a name without what exporters change: URL quoting, accents, case and punctuation."""
    letters = unicodedata.normalize("NFKD", unquote(name)).casefold()
    return re.sub(r"[\W_]+", "_", "".join(c for c in letters if not unicodedata.combining(c)))
