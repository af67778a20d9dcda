"""Temporal DINO in a LightningModule of your own, on generated drives: ``python examples/own_tdino.py``."""

import torch
from lightning.pytorch import LightningModule, Trainer
from torch import Tensor

from datamodules import DemoDataModule
from lightning_tdino import TemporalDINOMixin
from lightning_video.backbones import FrameLSTM, SmallCNN


class Pretrain(TemporalDINOMixin, LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = FrameLSTM(SmallCNN(), 128)
        self.init_tdino(self.backbone, num_features=128)

    def training_step(self, batch: dict[str, Tensor], batch_idx: int) -> Tensor:
        return self.tdino_loss(batch["video"], past=12)  # the frames after the first 12 are the future

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters())


if __name__ == "__main__":
    Trainer(max_epochs=5).fit(Pretrain(), DemoDataModule(clip_length=24, batch_size=16))
