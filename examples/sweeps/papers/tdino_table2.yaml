# Temporal DINO, Table 2: the three losses. Its supervised column is Table 1's, at 12 frames.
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
  pretrain.model.loss: {values: [mse, cosine, cross_entropy]}
  protocol: {values: [probe, finetune]}
