# The best recipe, beside the same one with neither method.
program: lightning-video
method: grid
metric: {name: val/mAP, goal: maximize}
command:
  - ${env}
  - ${program}
  - fit
  - --config=examples/configs/track_best.yaml
  - ${args}
  - --then_test=true
parameters:
  config:
    values:
      - examples/configs/parts/neither.yaml
      - examples/configs/parts/sdl_on.yaml
  seed_everything: {values: [0, 1, 2, 3, 4]}
