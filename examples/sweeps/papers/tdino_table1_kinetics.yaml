# Temporal DINO, Table 1, lower half: the LSTM backbones, pretrained on Kinetics-400.
program: lightning-video
method: grid
metric: {name: val/precision, goal: maximize}
command:
  - ${env}
  - ${program}
  - fit
  - --config=examples/configs/road_forecast.yaml
  - --pretrain.config=examples/configs/kinetics_tdino.yaml
  - --then_test=true
  - ${args}
parameters:
  model.backbone:
    values:
      - examples/configs/backbones/resnet50_lstm.yaml
      - examples/configs/backbones/vit_s_lstm.yaml
  config:
    values:
      - examples/configs/parts/frames_3.yaml
      - examples/configs/parts/frames_6.yaml
      - examples/configs/parts/frames_12.yaml
  protocol: {values: [probe, finetune, supervised]}
