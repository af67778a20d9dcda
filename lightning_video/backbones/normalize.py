"""Input normalisation that is saved with the weights it belongs to."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class Normalize(nn.Module):
    """Standardises the colours of frames (..., 3, H, W)."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float] = IMAGENET_MEAN, std: Sequence[float] = IMAGENET_STD) -> None:
        super().__init__()
        if len(mean) != 3 or len(std) != 3 or min(std) <= 0:
            raise ValueError(f"mean and std need 3 values each, with std above 0; got {mean} and {std}")
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(std, dtype=torch.float32).view(3, 1, 1))

    @classmethod
    def for_image_model(cls, model: nn.Module) -> Self:
        """The statistics of a timm model's weights, or ImageNet's for any other module."""
        config = getattr(model, "pretrained_cfg", {})
        return cls(config.get("mean", IMAGENET_MEAN), config.get("std", IMAGENET_STD))

    def forward(self, frames: Tensor) -> Tensor:
        if frames.shape[-3] != 3 or not frames.is_floating_point():
            raise ValueError(
                f"Expected float frames (..., 3, H, W) from 0 to 1, got {frames.dtype} {tuple(frames.shape)}"
            )
        return (frames - self.mean) / self.std
