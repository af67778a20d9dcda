# Our best detector on the validation drives of the indoor track: Temporal DINO, then SDL, with mirroring.
pretrain:
  - config=examples/configs/track_tdino.yaml
  - data.resize=52
  - data.crop=48
  - data.clip_stride=16
  - trainer.max_epochs=8
model:
  class_path: lightning_sdl.SDLModule
  init_args:
    backbone:
      class_path: lightning_video.backbones.FrameLSTM
      init_args:
        encoder: {class_path: lightning_video.backbones.SmallCNN}
        hidden_size: 128
        dropout: 0.3
    optimizer:
      class_path: torch.optim.AdamW
      init_args: {lr: 0.001, weight_decay: 0.05, fused: true}
data:
  class_path: datamodules.VideoDataModule
  init_args: {root: data/track, fps: 10, resize: 52, crop: 48, mirror: true, cache: raw, num_workers: 0}
trainer: {max_epochs: 50, check_val_every_n_epoch: 5}
