# SDL on HDD's 6 causes, with the paper's settings. Four GPUs make E2E-LOAD's batch of 16.
model: parts/hdd_sdl_model.yaml
data:
  class_path: datamodules.HDDDataModule
  init_args: {root: data/hdd, layer: cause, clip_length: 32, resize: 256, crop: 224, batch_size: 4}
trainer: {max_epochs: 100, precision: bf16-mixed, gradient_clip_val: 1.0}
