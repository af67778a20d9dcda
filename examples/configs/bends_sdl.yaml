# Online detection with SDL on the winding road.
model:
  class_path: lightning_sdl.SDLModule
  init_args:
    backbone: backbones/small_cnn_lstm.yaml
    optimizer:
      class_path: torch.optim.AdamW
      init_args: {lr: 0.001, weight_decay: 0.05, fused: true}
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
    clip_stride: 8
trainer: {max_epochs: 20, check_val_every_n_epoch: 2}
