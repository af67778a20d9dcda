# track_baseline.yaml, trained with SDL.
model:
  class_path: lightning_sdl.SDLModule
  init_args:
    backbone: backbones/small_cnn_lstm.yaml
    optimizer:
      class_path: torch.optim.AdamW
      init_args: {lr: 0.001, weight_decay: 0.05, fused: true}
data: parts/track_data.yaml
trainer: {max_epochs: 20, check_val_every_n_epoch: 2}
