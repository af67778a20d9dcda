# Everything at once on the indoor track: ImageNet weights, Temporal DINO, then SDL, with mirroring.
pretrain:
  - config=examples/configs/track_tdino.yaml
  - data.resize=70
  - data.crop=64
  - data.clip_stride=32
  - model.optimizer.lr=0.0005
  - model.mirror_contrast=false
  - model.ema.momentum=0.99
  - trainer.max_epochs=2
  - trainer.precision=bf16-mixed
model:
  class_path: lightning_sdl.SDLModule
  init_args:
    backbone:
      class_path: lightning_video.backbones.FrameLSTM
      init_args: {encoder: resnet18.a1_in1k, pretrained: true, hidden_size: 128}
    optimizer:
      class_path: torch.optim.AdamW
      init_args: {lr: 0.001, weight_decay: 0.05, fused: true}
    feature_update_scheduler:
      class_path: lightning_sdl.FeatureUpdateScheduler
      init_args: {after_epochs: 5}
data:
  class_path: datamodules.VideoDataModule
  init_args: {root: data/track, fps: 10, resize: 70, crop: 64, mirror: true, cache: raw, num_workers: 0, batch_size: 4}
# bf16 needs a GPU or a CPU with bfloat16 instructions. On any other, use 32-true.
trainer: {max_epochs: 10, check_val_every_n_epoch: 2, precision: bf16-mixed}
