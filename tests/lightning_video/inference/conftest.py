import pytest

from lightning_video.tasks import OnlineDetection
from tests.training import quiet_trainer, small_data, tiny_backbone


@pytest.fixture
def train(drives, tmp_path):
    """Fits a model briefly, tests it, and gives its checkpoint."""

    def fit(model=None, root=drives, **data_settings):
        model, data = model or OnlineDetection(tiny_backbone()), small_data(root, **data_settings)
        trainer = quiet_trainer(limit_val_batches=0, limit_train_batches=2)
        trainer.fit(model, data)
        if model.kind != "pretraining":
            trainer.test(model, data, verbose=False)
        trainer.save_checkpoint(path := tmp_path / f"{type(model).__name__}.ckpt")
        return path

    return fit
