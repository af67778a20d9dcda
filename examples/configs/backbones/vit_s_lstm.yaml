class_path: lightning_video.backbones.FrameLSTM
init_args:
  encoder: vit_small_patch16_224
  hidden_size: 512
