# Action recognition on UCF101. The Temporal DINO paper gives no settings for it, so these are its ROAD ones.
model:
  class_path: lightning_video.tasks.ClipClassification
  init_args:
    backbone: backbones/r3d.yaml
    optimizer:
      class_path: torch.optim.SGD
      init_args: {lr: 0.001, momentum: 0.9}
data:
  class_path: datamodules.UCF101DataModule
  init_args: {root: data/ucf101, clip_length: 12, batch_size: 32}
trainer: {max_epochs: 10, precision: bf16-mixed}
