class_path: lightning_video.backbones.VideoSwin
