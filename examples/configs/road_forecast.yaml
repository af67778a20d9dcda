# Forecasting the ego vehicle's next 12 actions on ROAD, with the Temporal DINO paper's settings.
model:
  class_path: lightning_video.tasks.Forecasting
  init_args:
    backbone: backbones/r3d.yaml
    horizon: 12
    streaming: false  # the paper's models see clip_length frames and no more
    optimizer:
      class_path: torch.optim.SGD
      init_args: {lr: 0.001, momentum: 0.9}
data: parts/road_data.yaml
trainer: {max_epochs: 10, precision: bf16-mixed}
