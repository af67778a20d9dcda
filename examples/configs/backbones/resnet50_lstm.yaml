class_path: lightning_video.backbones.FrameLSTM
init_args:
  encoder: resnet50
  hidden_size: 512
