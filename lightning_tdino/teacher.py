"""The teacher: a moving average of the student (Eq. 2)."""

from copy import deepcopy
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.utils import get_total_norm


class Teacher(nn.Module):
    """A frozen copy of the student that stays in eval mode.

    So it has no dropout, and its targets do not depend on the batch. Its BatchNorm statistics are averaged
    from the student's like any weight, and integer buffers are copied.
    """

    def __init__(self, backbone: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.backbone, self.head = deepcopy(getattr(backbone, "_orig_mod", backbone)), deepcopy(head)
        for module in self.modules():
            # A copy of `module.forward = torch.compile(module.forward)` would still run the student.
            if hasattr(vars(module).get("forward"), "_torchdynamo_orig_callable"):
                del module.forward
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def forward(self, video: Tensor) -> Tensor:
        return self.backbone(video)

    @torch.no_grad()
    def update(self, backbone: nn.Module, head: nn.Module, momentum: float) -> None:
        """Eq. 2. A student that is not finite leaves the teacher as it is."""
        pairs = list(zip(_tensors(self.backbone, self.head), _tensors(backbone, head), strict=True))
        if any(ours.numel() and ours.data_ptr() == theirs.data_ptr() for ours, theirs in pairs):
            raise RuntimeError("The teacher shares storage with the student, so it cannot lag behind it.")
        averaged, followed = zip(*(pair for pair in pairs if pair[0].is_floating_point()), strict=True)
        if not get_total_norm(followed).isfinite():
            return
        torch._foreach_lerp_(averaged, followed, 1 - momentum)
        for ours, theirs in pairs:
            if not ours.is_floating_point():
                ours.copy_(theirs)


def _tensors(*modules: nn.Module) -> list[Tensor]:
    return [tensor for module in modules for tensor in (*module.parameters(), *module.buffers())]
