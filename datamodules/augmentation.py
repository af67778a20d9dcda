"""Crop, mirror and colour jitter for a whole batch on its device, with one draw for each clip."""

import re
from dataclasses import dataclass

import torch
from torch import Tensor

from datamodules.catalog import NO_LABEL
from datamodules.errors import InputError
from datamodules.preprocessing import Size, cut

COLOUR_DRAWS = 3
DRAWS = 3 + COLOUR_DRAWS  # top, left and mirror come first
LUMA = (0.2989, 0.587, 0.114)

OPPOSITE_SIDE = {"left": "right", "right": "left", "lft": "rht", "rht": "lft", "l": "r", "r": "l"}
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_]")


def mirrored_classes(class_names: list[str]) -> Tensor:
    """For each class, the class that it becomes in a mirror: "left turn" and "right turn" swap."""
    spellings = [[word.lower() for word in WORD.findall(name)] for name in class_names]
    mirrored = []
    for index, words in enumerate(spellings):
        opposite = [OPPOSITE_SIDE.get(word, word) for word in words]
        if opposite not in spellings:
            raise InputError(
                f"mirror=True needs the opposite of the class {class_names[index]!r}, "
                f"and there is no {' '.join(opposite)!r} among {class_names}."
            )
        mirrored.append(index if opposite == words else spellings.index(opposite))
    return torch.tensor(mirrored, dtype=torch.int64)


def jitter_colours(video: Tensor, draws: Tensor, strength: float, scale: float = 1.0) -> Tensor:
    """Changes brightness, contrast and saturation, in that order, by one 3x3 matrix for each clip.

    Args:
        video: (B, T, 3, H, W), which ``scale`` takes to the range 0 to 1.
        draws: (B, 3), uniform from 0 to 1.
        strength: Each factor lies within 1 - strength and 1 + strength.
    """
    factors = 1 + strength * (2 * draws.float() - 1)
    brightness, contrast, saturation = factors.T[..., None, None]
    to_grey = torch.tensor(LUMA).expand(3, 3)
    mix = scale * brightness * (saturation * torch.eye(3) + (1 - saturation) * to_grey)
    # Contrast pulls toward each frame's own mean grey: a clip's mean would carry later frames into earlier.
    matrices = torch.stack([contrast * mix, (1 - contrast) * mix @ to_grey], dim=1)
    matrices = matrices.to(video.device, non_blocking=True)

    jittered = torch.empty(video.shape, device=video.device)
    with torch.autocast(video.device.type, enabled=False):
        for clip, (colour, pull), out in zip(video, matrices, jittered.flatten(-2), strict=True):
            pixels = clip.float().flatten(-2)
            torch.bmm(colour.expand(len(clip), 3, 3), pixels, out=out)
            out.add_(pull @ pixels.mean(-1, keepdim=True)).clamp_(0, 1)
    return jittered


@dataclass(frozen=True)
class Augmentation:
    """Turns the loader's uint8 batch into the model's float one.

    Attributes:
        mirrored: From ``mirrored_classes``; None leaves every clip unmirrored.
    """

    crop: Size
    colour_jitter: float
    mirrored: Tensor | None

    def __call__(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Training batches bring ``draws``, on the host; the others get the centre crop."""
        batch = dict(batch)
        draws = batch.pop("draws", None)
        if draws is None:
            return batch | {"video": cut(batch["video"], self.crop) / 255}

        flips = (draws[:, 2] < 0.5) & (self.mirrored is not None)
        crops = (
            cut(clip, self.crop, top, left)
            for clip, (top, left) in zip(batch["video"], draws[:, :2].tolist(), strict=True)
        )
        video = torch.stack(
            [crop.flip(-1) if flip else crop for crop, flip in zip(crops, flips, strict=True)]
        )
        batch["video"] = jitter_colours(video, draws[:, -COLOUR_DRAWS:], self.colour_jitter, scale=1 / 255)
        if self.mirrored is not None and len(self.mirrored):
            for key in batch.keys() & {"labels", "future_labels"}:
                batch[key] = swap_labels(batch[key], flips, self.mirrored)
        return batch


def swap_labels(labels: Tensor, flips: Tensor, mirrored: Tensor) -> Tensor:
    flips, mirrored = (tensor.to(labels.device, non_blocking=True) for tensor in (flips, mirrored))
    swap = flips.view(-1, *[1] * (labels.ndim - 1)) & (labels != NO_LABEL)
    return torch.where(swap, mirrored[labels.clamp(min=0)], labels)
