import torch
from torch.utils.data import DataLoader

from lightning_video.backbones import FrameLSTM, SmallCNN
from lightning_video.probe import OnlineLinearProbe
from tests.own_modules import Pretrain
from tests.training import assert_same_state, quiet_trainer


class Validated(Pretrain):
    def validation_step(self, batch, batch_idx):
        pass


def bright_or_dark(count):
    labels = torch.arange(count) % 2
    videos = 0.2 * torch.rand(count, 4, 3, 16, 16) + 0.7 * labels.view(-1, 1, 1, 1, 1)
    return DataLoader([{"video": v, "labels": label} for v, label in zip(videos, labels, strict=True)], 8)


def test_it_finds_what_the_features_hold_and_leaves_training_as_it_was():
    def train(*callbacks):
        torch.manual_seed(0)
        model = Validated(FrameLSTM(SmallCNN((4, 4)), 8, dropout=0.2))
        trainer = quiet_trainer(max_epochs=2, num_sanity_val_steps=1, callbacks=list(callbacks))
        trainer.fit(model, bright_or_dark(32), bright_or_dark(16))
        return model.state_dict(), trainer.callback_metrics

    weights, scores = train(OnlineLinearProbe(max_clips=16))
    assert scores["val/probe_mAP"] == scores["val/probe_accuracy"] == 1
    assert_same_state(weights, train()[0])
