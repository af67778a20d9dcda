# The direction of tdino_probe.yaml and tdino_finetune.yaml, with a second backbone.
program: lightning-video
method: grid
metric: {name: val/mAP, goal: maximize}
command:
  - ${env}
  - ${program}
  - fit
  - --config=examples/configs/track_forecast.yaml
  - --pretrain.config=examples/configs/track_tdino.yaml
  - --model.backbone=examples/configs/backbones/small_transformer.yaml
  - ${args}
  - --then_test=true
parameters:
  config:
    values:
      - examples/configs/parts/probe_random.yaml
      - examples/configs/parts/probe.yaml
      - examples/configs/parts/scratch.yaml
      - examples/configs/parts/finetune.yaml
  seed_everything: {values: [0, 1, 2, 3, 4]}
