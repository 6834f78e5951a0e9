"""The default detector's frozen backbone: DINOv2, written once as an int8 ONNX file."""

import tempfile
from pathlib import Path
from typing import Any

import timm
import torch
from timm.layers.pos_embed import resample_abs_pos_embed
from torch import Tensor, nn

from dare_ros.training.backbones import IMAGENET
from onboard_common.training.export import export_onnx
from onboard_common.training.quantisation import quantise_weights

MODEL = "vit_small_patch14_dinov2.lvd142m"
PATCH = 14  # the side of a token's patch, in pixels
CREDIT = "DINOv2 ViT-S/14 by Meta AI (Apache-2.0)"
# The picture is shrunk until DINOv2's patch covers this many of its pixels. The time grows with the
# number of tokens, and more of them find near divers no better.
TOKEN_PIXELS = 20
WIDTH = 384
HEADS = 6
# The outputs of these blocks are the features. The earlier one knows better where things are.
TAPS = (7, 12)
CHANNELS = WIDTH * len(TAPS)
POSITIONS = 18  # on each side of the stored position embedding, which is resized to the picture


def _scale_outputs(layer: nn.Linear, gains: Tensor) -> None:
    layer.weight.data *= gains[:, None]
    layer.bias.data *= gains


class _Block(nn.Module):
    """One of timm's transformer blocks, with its constant factors folded into the weights."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        self.norm1, self.qkv, self.project = block.norm1, block.attn.qkv, block.attn.proj
        self.mlp = nn.Sequential(block.norm2, block.mlp)
        _scale_outputs(self.qkv, torch.tensor([block.attn.scale, 1, 1]).repeat_interleave(WIDTH))
        _scale_outputs(self.project, block.ls1.gamma.data)
        _scale_outputs(block.mlp.fc2, block.ls2.gamma.data)

    def forward(self, tokens: Tensor) -> Tensor:
        """Take and return the tokens (N, WIDTH) of one picture."""
        heads = self.qkv(self.norm1(tokens)).reshape(-1, 3 * HEADS, WIDTH // HEADS).transpose(0, 1)
        queries, keys, values = heads.split(HEADS)
        attended = (queries @ keys.transpose(1, 2)).softmax(2) @ values
        tokens = tokens + self.project(attended.transpose(0, 1).reshape(-1, WIDTH))
        result: Tensor = tokens + self.mlp(tokens)
        return result


class _Backbone(nn.Module):
    """Turns one BGR picture (1, H, W, 3) into features (1, H // 20, W // 20, CHANNELS)."""

    def __init__(self) -> None:
        super().__init__()
        model: Any = timm.create_model(MODEL, pretrained=True)
        self.patches = model.patch_embed.proj
        # The layer takes BGR bytes once ImageNet's normalisation is folded into it.
        mean, deviation = (
            255 * torch.tensor(each)[:, None, None]
            for each in (IMAGENET.rgb_mean, IMAGENET.rgb_std)
        )
        weights = self.patches.weight.data / deviation
        self.patches.bias.data -= (weights * mean).sum((1, 2, 3))
        self.patches.weight.data = weights.flip(1)
        positions = resample_abs_pos_embed(model.pos_embed.data, [POSITIONS] * 2)[0]
        self.class_token = nn.Buffer(model.cls_token.data[0] + positions[:1])
        self.positions = nn.Buffer(positions[1:].T.reshape(1, WIDTH, POSITIONS, POSITIONS))
        self.blocks = nn.ModuleList(map(_Block, model.blocks[: TAPS[-1]]))
        self.norm = model.norm

    def forward(self, pictures: Tensor) -> Tensor:
        rows, columns = (side // TOKEN_PIXELS for side in pictures.shape[1:3])
        size = (rows * PATCH, columns * PATCH)
        picture = pictures[:1].permute(0, 3, 1, 2).float()
        grid = self.patches(nn.functional.interpolate(picture, size, mode="bilinear"))
        grid = grid + nn.functional.interpolate(self.positions, (rows, columns), mode="bilinear")
        tokens, taps = torch.cat([self.class_token, grid.reshape(WIDTH, -1).T]), []
        for number, block in enumerate(self.blocks, 1):
            tokens = block(tokens)
            if number in TAPS:
                taps.append(self.norm(tokens[1:]))
        return torch.cat(taps, 1).reshape(1, rows, columns, CHANNELS)


def export_backbone(path: Path) -> None:
    """Download DINOv2 and write it to `path`, unless that exists."""
    if path.exists():
        return
    with tempfile.TemporaryDirectory(dir=path.parent) as name:
        exact, small = Path(name) / "float32.onnx", Path(name) / "int8.onnx"
        shape = (12 * TOKEN_PIXELS, 16 * TOKEN_PIXELS, 3)
        export_onnx(_Backbone(), shape, exact, input_type=torch.uint8, any_size=True)
        quantise_weights(exact, small, ["MatMul", "Gemm"])
        small.replace(path)
