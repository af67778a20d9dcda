"""Both methods on one module, with our scoring and checkpoints: ``python examples/both_methods.py``."""

from lightning.pytorch import Trainer
from torch import Tensor

from datamodules import DemoDataModule
from lightning_sdl import SDLModule
from lightning_tdino import TemporalDINOMixin
from lightning_video.backbones import FrameLSTM, SmallCNN


class Both(TemporalDINOMixin, SDLModule):
    def build(self, num_features: int) -> None:
        super().build(num_features)
        self.init_tdino(self.backbone, num_features)

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        return super().loss(batch) + 0.1 * self.tdino_loss(batch["video"], past=8)


if __name__ == "__main__":
    model, data, trainer = Both(FrameLSTM(SmallCNN(), 128)), DemoDataModule(), Trainer(max_epochs=12)
    trainer.fit(model, data)
    trainer.test(model, data, verbose=False)
