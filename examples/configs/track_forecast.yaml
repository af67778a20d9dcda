# Forecasting the next 6 steps on the indoor track from 10% of the labels, from scratch.
# Add parts/finetune.yaml or parts/probe.yaml, and --pretrain.config, to start from Temporal DINO.
model:
  class_path: lightning_video.tasks.Forecasting
  init_args:
    backbone: backbones/small_cnn_lstm.yaml
    optimizer:
      class_path: torch.optim.AdamW
      init_args: {lr: 0.002, weight_decay: 0.05, fused: true}
    horizon: 6
    streaming: false  # windows of clip_length frames, as in pretraining
data:
  class_path: datamodules.VideoDataModule
  init_args:
    root: data/track
    fps: 10
    resize: 35
    crop: 32
    mirror: true
    cache: raw
    num_workers: 0
    clip_length: 6
    clip_stride: 2
    batch_size: 16
    label_fraction: 0.1
trainer: {max_epochs: 10, check_val_every_n_epoch: 2}
