# Temporal DINO, Table 1, upper half: the video backbones, pretrained on ROAD.
program: lightning-video
method: grid
metric: {name: val/precision, goal: maximize}
command:
  - ${env}
  - ${program}
  - fit
  - --config=examples/configs/road_forecast.yaml
  - --pretrain.config=examples/configs/road_tdino.yaml
  - --then_test=true
  - ${args}
parameters:
  model.backbone:
    values:
      - examples/configs/backbones/r3d.yaml
      - examples/configs/backbones/swin.yaml
  config:
    values:
      - examples/configs/parts/frames_3.yaml
      - examples/configs/parts/frames_6.yaml
      - examples/configs/parts/frames_12.yaml
  protocol: {values: [probe, finetune, supervised]}
