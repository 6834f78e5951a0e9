"""Dense features from a frozen DINOv2, which change little between venues and cameras.

DINOv2 gives one feature vector, a *token*, for each patch of 14x14 pixels. Much of a NAO's picture
is bare carpet. So the transformer sees only the first patch of each flat block of 2x2, whose token
then stands for all four. That saves about a third of its time.
"""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import timm
import torch
from torch import Tensor

from onboard_common.arrays import Array
from onboard_common.errors import InputError
from onboard_common.training.loop import fast_dtype


class Backbone(NamedTuple):
    """One size of DINOv2."""

    name: str  # as timm knows it
    channels: int
    credit: str


BASE = Backbone(
    "vit_base_patch14_dinov2.lvd142m",
    768,
    "DINOv2 ViT-B/14 by Meta AI, as the teacher (Apache-2.0)",
)
SMALL = Backbone(
    "vit_small_patch14_dinov2.lvd142m",
    384,
    "DINOv2 ViT-S/14 by Meta AI, as the teacher (Apache-2.0)",
)
PATCH = 14  # the side of a token's patch, in pixels
ROWS = 24
COLUMNS = 32
SIZE = (COLUMNS * PATCH, ROWS * PATCH)  # the width and height at which a picture is seen
# A block is flat if its pixels differ from their surroundings by less than this share of the
# picture's mean level. Raising it saves time, and blurs faint objects.
FLAT_CONTRAST = 0.05


def tokens_of(picture: Array, device: torch.device, backbone: Backbone = BASE) -> Array:
    """Return the tokens, float16 (ROWS, COLUMNS, channels), of a BGR picture of any size."""
    small = cv2.resize(picture, SIZE, interpolation=cv2.INTER_AREA)
    rgb = (
        small[..., ::-1] / 255 - timm.data.IMAGENET_DEFAULT_MEAN
    ) / timm.data.IMAGENET_DEFAULT_STD
    network = load_backbone(device, backbone)
    kept, groups = (torch.from_numpy(each).to(device) for each in _choose_patches(small))
    with torch.no_grad():
        batch = torch.from_numpy(rgb).permute(2, 0, 1)[None].to(network.pos_embed)
        patches = (network.patch_embed(batch) + network.pos_embed[:, 1:])[0]
        tokens = torch.cat([network.cls_token[0] + network.pos_embed[0, :1], patches[kept]])
        for block in network.blocks:
            tokens = tokens + block.ls1(_attend(block.attn, block.norm1(tokens)))
            tokens = tokens + block.ls2(block.mlp(block.norm2(tokens)))
        grid = network.norm(tokens)[1:][groups].reshape(ROWS, COLUMNS, -1)
    return np.asarray(grid.half().cpu().numpy())


def cached_tokens(
    picture: Array, device: torch.device, folder: Path, backbone: Backbone = BASE
) -> Path:
    """Return the `.npy` file in `folder` that holds `tokens_of(picture)`, and make it if needed."""
    path = folder / backbone.name / f"{hashlib.sha256(picture.tobytes()).hexdigest()[:24]}.npy"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".part.npy")
        np.save(draft, tokens_of(picture, device, backbone))
        draft.replace(path)
    return path


@cache
def load_backbone(device: torch.device, backbone: Backbone) -> Any:
    """Return DINOv2, which is downloaded once. Raises InputError if that fails."""
    try:
        # Random first weights would take seconds to draw, only to be replaced.
        network = timm.create_model(backbone.name, True, img_size=SIZE[::-1], weight_init="skip")
    except (OSError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"DINOv2 could not be downloaded: {cause}") from None
    return network.eval().to(device, fast_dtype(device))


def _choose_patches(picture: Array) -> tuple[Array, Array]:
    """Return the patches to keep, and for each of all patches the kept one that stands for it."""
    smooth = cv2.blur(picture.astype(np.float32), (3, 3))  # so that noise is not contrast
    detail = np.square(smooth - cv2.blur(smooth, (PATCH + 1, PATCH + 1)))
    blocks = cv2.resize(detail, (COLUMNS // 2, ROWS // 2), interpolation=cv2.INTER_AREA)
    is_flat = np.sqrt(blocks.max(2)) < FLAT_CONTRAST * smooth.mean()
    rows, columns = np.indices((ROWS, COLUMNS))
    is_merged = is_flat[rows // 2, columns // 2]
    first_patches = (rows - is_merged * (rows % 2)) * COLUMNS + columns - is_merged * (columns % 2)
    return np.unique(first_patches.ravel(), return_inverse=True)


def _attend(attention: Any, tokens: Tensor) -> Tensor:
    """Apply timm's attention layer to tokens (N, channels).

    On a CPU, these plain products take under half of the time of PyTorch's fused attention.
    """
    parts = attention.qkv(tokens).reshape(len(tokens), 3, attention.num_heads, -1)
    queries, keys, values = parts.permute(1, 2, 0, 3)
    weights = ((queries * attention.scale) @ keys.transpose(1, 2)).softmax(-1)
    mixed: Tensor = attention.proj((weights @ values).transpose(0, 1).flatten(1))
    return mixed
