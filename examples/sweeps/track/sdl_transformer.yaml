# The direction of sdl.yaml, with a second backbone.
program: lightning-video
method: grid
metric: {name: val/mAP, goal: maximize}
command:
  - ${env}
  - ${program}
  - fit
  - --config=examples/configs/track_sdl.yaml
  - --model.backbone=examples/configs/backbones/small_transformer.yaml
  - --data.clip_length=8
  - --trainer.max_epochs=14
  - ${args}
  - --then_test=true
parameters:
  config:
    values:
      - examples/configs/parts/sdl_off.yaml
      - examples/configs/parts/sdl_on.yaml
  seed_everything: {values: [0, 1, 2, 3, 4]}
