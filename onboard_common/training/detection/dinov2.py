"""Dense features from a frozen DINOv2, which change little between venues and cameras.

DINOv2 gives one feature vector, a token, for each patch of 14x14 pixels.
"""

import hashlib
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import timm
import torch
from sklearn.decomposition import PCA
from torch import nn

from onboard_common.arrays import Array
from onboard_common.progress import track
from onboard_common.training.detection.scenes import TOKEN_COLUMNS as COLUMNS
from onboard_common.training.detection.scenes import TOKEN_ROWS as ROWS
from onboard_common.training.loop import fast_precision

MODEL = "vit_small_patch14_dinov2.lvd142m"
CREDIT = "DINOv2 ViT-S/14 by Meta AI, as the teacher (Apache-2.0)"
PATCH = 14  # the side of a token's patch, in pixels
IMAGES_FOR_PCA = 200


@cache
def _backbone(device: torch.device) -> nn.Module:
    network = timm.create_model(MODEL, pretrained=True, img_size=(ROWS * PATCH, COLUMNS * PATCH))
    return network.to(device).eval()


def patch_tokens(image: Array, device: torch.device, folder: Path) -> Array:
    """Return the tokens (ROWS, COLUMNS, 384) of a BGR image.

    They are cached in `folder` under a hash of the pixels.
    """
    path = folder / f"{hashlib.sha256(image.tobytes()).hexdigest()[:24]}.npy"
    if not path.exists():
        small = cv2.resize(image, (COLUMNS * PATCH, ROWS * PATCH), interpolation=cv2.INTER_AREA)
        rgb = (small[..., ::-1] / 255 - timm.data.IMAGENET_DEFAULT_MEAN) / (
            timm.data.IMAGENET_DEFAULT_STD
        )
        batch = torch.from_numpy(rgb).permute(2, 0, 1)[None].to(device, torch.float32)
        with torch.no_grad(), fast_precision(device):
            tokens = _backbone(device).forward_features(batch)[0, -ROWS * COLUMNS :]  # type: ignore[operator]
        folder.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".part.npy")
        np.save(draft, tokens.reshape(ROWS, COLUMNS, -1).half().cpu().numpy())
        draft.replace(path)
    return np.asarray(np.load(path), np.float32)


def dense_features(images: Array, channels: int, device: torch.device, folder: Path) -> Array:
    """Return the images' tokens as float16 (images, ROWS, COLUMNS, channels).

    The tokens are reduced to `channels` by a whitening PCA, which is fitted on a sample of the
    images. `folder` is the cache of `patch_tokens`.
    """
    sample = images[:: max(len(images) // IMAGES_FOR_PCA, 1)]
    tokens = np.stack(
        [patch_tokens(image, device, folder) for image in track(list(sample), "DINOv2")]
    )
    pca = PCA(channels, whiten=True, svd_solver="covariance_eigh")
    pca.fit(tokens.reshape(-1, tokens.shape[-1]))
    features = np.empty((len(images), ROWS, COLUMNS, channels), np.float16)
    for index in track(range(len(images)), "DINOv2"):
        tokens = patch_tokens(images[index], device, folder).reshape(ROWS * COLUMNS, -1)
        features[index] = pca.transform(tokens).reshape(ROWS, COLUMNS, channels)
    return features
