"""Temporal DINO's objective (Eq. 1), for any ``LightningModule``."""

from typing import Any

import torch
from torch import Tensor, nn

from datamodules.augmentation import COLOUR_DRAWS, jitter_colours_
from lightning_tdino.callbacks import EMATeacherCallback
from lightning_tdino.frames import embed_windows, teacher_frames
from lightning_tdino.heads import Predictor, PrototypeHead
from lightning_tdino.losses import CentredCrossEntropy, CosineLoss, variance_covariance
from lightning_tdino.settings import TemporalDINOSettings
from lightning_tdino.teacher import Teacher
from lightning_video.distributed import gather_rows, rank_and_ranks
from lightning_video.plugins import PluginHost


class TemporalDINOMixin(PluginHost):
    """Call ``init_tdino`` in ``__init__``, and return ``tdino_loss`` from ``training_step``.

    Attributes:
        teacher: The student's moving average.
        latest_embeddings: The student's on the last batch, from all ranks.
    """

    latest_embeddings: Tensor | None = None

    def init_tdino(
        self, student: nn.Module, num_features: int, ema: EMATeacherCallback | None = None, **settings: Any
    ) -> None:
        """Creates the teacher and the heads. The other arguments are those of ``TemporalDINOModule``."""
        self.tdino = tdino = TemporalDINOSettings(**settings)
        # By name, because Lightning and torch.compile may swap the module for a converted one.
        names = [name for name, module in self.named_modules() if module is student]
        if not names:
            raise ValueError("init_tdino needs a student that is already an attribute of this module.")
        self._student_name = names[0]

        self.predictor = Predictor(num_features) if tdino.collapse_guard else nn.Identity()
        self.student_head: nn.Module = nn.Identity()
        self.distillation_loss: nn.Module = CosineLoss() if tdino.loss == "cosine" else nn.MSELoss()
        if tdino.loss == "cross_entropy":
            self.student_head = PrototypeHead(num_features, tdino.prototypes)
            self.distillation_loss = CentredCrossEntropy(
                tdino.prototypes, tdino.student_temperature, tdino.teacher_temperature
            )
        self.teacher = Teacher(student, self.student_head)
        self.need_callback(EMATeacherCallback, ema)

    def tdino_loss(self, video: Tensor, past: int, future: int | None = None) -> Tensor:
        """Eq. 1. Logs each term.

        Args:
            video: (B, T, 3, H, W), from 0 to 1.
            past: How many frames the student sees.
            future: How many more the teacher's frames span. None is all the rest. If that leaves frames
                over, the loss is taken over every window of ``past + future`` frames.
        """
        self.check_callbacks(EMATeacherCallback)
        length = video.shape[1]
        future = length - past if future is None else future
        if not (past >= 1 and 1 <= future <= length - past):
            raise ValueError(
                f"A clip of {length} frames does not hold a past of {past} and a future of {future}."
            )
        if not video.is_floating_point():
            raise ValueError("tdino_loss takes video as floats from 0 to 1.")

        starts = torch.arange(length - past - future + 1)[:, None]
        student = embed_windows(self.get_submodule(self._student_name), video, starts + torch.arange(past))
        with torch.no_grad():
            seen, windows = (starts + teacher_frames(past, future)).unique(return_inverse=True)
            teacher = embed_windows(self.teacher.backbone, self._teacher_view(video[:, seen]), windows)
        with torch.autocast(video.device.type, enabled=False):
            return self._distil(gather_rows(student.float()), gather_rows(teacher.float()))

    def update_teacher(self, momentum: float) -> None:
        """Eq. 2, and the centre of the cross-entropy loss."""
        self.teacher.update(self.get_submodule(self._student_name), self.student_head, momentum)
        if isinstance(self.distillation_loss, CentredCrossEntropy):
            self.distillation_loss.update()

    def skip_teacher_update(self) -> None:
        if isinstance(self.distillation_loss, CentredCrossEntropy):
            self.distillation_loss.forget()

    def _teacher_view(self, video: Tensor) -> Tensor:
        """Its own colours, so that the two cannot simply agree on the lighting."""
        if not (self.tdino.collapse_guard and self.tdino.teacher_jitter):
            return video
        rank, ranks = rank_and_ranks()
        generator = torch.Generator().manual_seed(self.global_step)
        draws = torch.rand(len(video), ranks, COLOUR_DRAWS, generator=generator)[:, rank]
        video = video.to(torch.float32, copy=True)
        for clip, draw in zip(video, draws.tolist(), strict=True):
            jitter_colours_(clip, draw, self.tdino.teacher_jitter)
        return video

    def _distil(self, student: Tensor, teacher: Tensor) -> Tensor:
        """Takes the embeddings (B, W, D) of all ranks."""
        student, teacher = student.flatten(0, 1), teacher.flatten(0, 1)
        self.latest_embeddings = student.detach()
        terms = {}
        if self.tdino.collapse_guard:
            teacher = teacher - teacher.mean(0)
            terms["variance_covariance_loss"] = variance_covariance(student)
        target = self.teacher.head(teacher)
        terms["distillation_loss"] = self.distillation_loss(
            self.student_head(self.predictor(student)), target
        )
        self.log_training(terms)
        if isinstance(self.distillation_loss, CentredCrossEntropy):
            entropy = torch.special.entr(self.distillation_loss.targets(target)).sum(-1).mean()
            self.log_training({"teacher_entropy": entropy})
        return torch.stack(list(terms.values())).sum()
