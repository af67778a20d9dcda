# Temporal DINO then fine-tuning, against training from scratch, with 10% of the labels.
program: lightning-video
method: grid
metric: {name: val/mAP, goal: maximize}
command:
  - ${env}
  - ${program}
  - fit
  - --config=examples/configs/track_forecast.yaml
  - --pretrain.config=examples/configs/track_tdino.yaml
  - ${args}
  - --then_test=true
parameters:
  config:
    values:
      - examples/configs/parts/scratch.yaml
      - examples/configs/parts/finetune.yaml
  model.horizon: {values: [3, 6, 12]}
  seed_everything: {values: [0, 1, 2, 3, 4]}
