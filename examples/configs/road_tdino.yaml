# Temporal DINO pretraining on ROAD's training videos, with the paper's settings.
model:
  class_path: lightning_tdino.TemporalDINOModule
  init_args:
    backbone: backbones/r3d.yaml
    horizon: 12
    optimizer:
      class_path: torch.optim.SGD
      init_args: {lr: 0.001, momentum: 0.9}
data: parts/road_data.yaml
trainer: {max_epochs: 50, precision: bf16-mixed}
