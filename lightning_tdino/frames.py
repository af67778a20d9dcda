"""Which frames the student and the teacher see."""

import torch
from torch import Tensor, nn

from lightning_video.streaming import last_step


def teacher_frames(past: int, future: int) -> Tensor:
    """``past`` indices, evenly spaced over past and future and ending on the last frame."""
    return torch.tensor([round((k + 1) * (past + future) / past) - 1 for k in range(past)])


def embed_windows(backbone: nn.Module, video: Tensor, windows: Tensor) -> Tensor:
    """Embeddings (B, W, D) of the windows whose frame indices are the rows of ``windows``, (W, t)."""
    if len(windows) > 1 and hasattr(backbone, "forward_windows"):
        return backbone.forward_windows(video, windows)  # type: ignore[operator]
    return last_step(backbone(video[:, windows].flatten(0, 1))).unflatten(0, (len(video), -1))
