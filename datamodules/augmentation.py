"""Crop, mirror and colour jitter for a whole batch on its device, with one draw for each clip."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from datamodules.catalog import NO_LABEL
from datamodules.errors import InputError
from datamodules.preprocessing import Size, cut

DRAWS = 6  # top, left, mirror, brightness, contrast and saturation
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


def jitter_colours_(clip: Tensor, draws: Sequence[float], strength: float, scale: float = 1.0) -> None:
    """Changes brightness, contrast and saturation, in that order and in place.

    Together they are a weighted sum of each pixel, its grey and its frame's mean grey: a few passes over
    memory that is still in the cache. A whole clip's mean would carry later frames into earlier ones.

    Args:
        clip: Floats (T, 3, H, W), which ``scale`` takes to the range 0 to 1.
        draws: Three numbers, uniform from 0 to 1.
        strength: Each factor lies within 1 - strength and 1 + strength.
    """
    brightness, contrast, saturation = (1 + strength * (2 * draw - 1) for draw in draws)
    gain = scale * brightness
    red, green, blue = clip.split(1, dim=1)
    grey = (red * LUMA[0]).add_(green, alpha=LUMA[1]).add_(blue, alpha=LUMA[2])
    pull = grey.mean((2, 3), keepdim=True) * (gain * (1 - contrast))
    shift = torch.add(pull, grey, alpha=gain * contrast * (1 - saturation), out=grey)
    torch.add(shift, clip, alpha=gain * contrast * saturation, out=clip).clamp_(0, 1)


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

        clips, flips = batch["video"], (draws[:, 2] < 0.5) & (self.mirrored is not None)
        batch["video"] = video = torch.empty(*clips.shape[:3], *self.crop, device=clips.device)
        for clip, out, flip, (top, left, _, *colour) in zip(
            clips, video, flips.tolist(), draws.tolist(), strict=True
        ):
            crop = cut(clip, self.crop, top, left)
            jitter_colours_(
                out.copy_(crop.flip(-1) if flip else crop), colour, self.colour_jitter, scale=1 / 255
            )
        if self.mirrored is not None and len(self.mirrored):
            for key in batch.keys() & {"labels", "future_labels"}:
                batch[key] = swap_labels(batch[key], flips, self.mirrored)
        return batch


def swap_labels(labels: Tensor, flips: Tensor, mirrored: Tensor) -> Tensor:
    flips, mirrored = (tensor.to(labels.device, non_blocking=True) for tensor in (flips, mirrored))
    swap = flips.view(-1, *[1] * (labels.ndim - 1)) & (labels != NO_LABEL)
    return torch.where(swap, mirrored[labels.clamp(min=0)], labels)
