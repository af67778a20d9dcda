class_path: lightning_video.backbones.R3D
