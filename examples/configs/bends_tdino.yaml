# Temporal DINO pretraining on the training videos of the winding road. Only the probe sees their labels.
model:
  class_path: lightning_tdino.TemporalDINOModule
  init_args:
    backbone: backbones/small_cnn_lstm.yaml
    optimizer:
      class_path: torch.optim.AdamW
      init_args: {lr: 0.002, weight_decay: 0.05, fused: true}
    horizon: 6
    mirror_contrast: true
    ema:
      class_path: lightning_tdino.EMATeacherCallback
      init_args: {momentum: 0.999}
data:
  class_path: datamodules.VideoDataModule
  init_args:
    root: data/bends
    fps: 10
    resize: 35
    crop: 32
    mirror: true
    cache: raw
    num_workers: 0
    clip_length: 6
    clip_stride: 2
    batch_size: 16
trainer:
  max_epochs: 12
  check_val_every_n_epoch: 4
  callbacks:
    - class_path: lightning_video.probe.OnlineLinearProbe
