class_path: datamodules.VideoDataModule
init_args:
  root: data/track
  fps: 10
  resize: 35
  crop: 32
  mirror: true
  cache: raw
  num_workers: 0
