# Temporal DINO pretraining on Kinetics-400, with the paper's settings. The labels are not used.
model:
  class_path: lightning_tdino.TemporalDINOModule
  init_args:
    backbone: backbones/resnet50_lstm.yaml
    horizon: 12
    optimizer:
      class_path: torch.optim.SGD
      init_args: {lr: 0.005, momentum: 0.9}
data:
  class_path: datamodules.KineticsDataModule
  init_args: {root: data/kinetics, clip_length: 12, fps: 12, batch_size: 64}
trainer: {max_epochs: 1000, precision: bf16-mixed, check_val_every_n_epoch: 10}
