# The direction of sdl.yaml, on the winding road.
program: lightning-video
method: grid
metric: {name: val/mAP, goal: maximize}
command:
  - ${env}
  - ${program}
  - fit
  - --config=examples/configs/bends_sdl.yaml
  - ${args}
  - --then_test=true
parameters:
  config:
    values:
      - examples/configs/parts/sdl_off.yaml
      - examples/configs/parts/sdl_on.yaml
  seed_everything: {values: [0, 1, 2, 3, 4]}
