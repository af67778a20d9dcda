# SDL, Table II: each of its two parts off and on, on HDD.
program: lightning-video
method: grid
metric: {name: val/mAP, goal: maximize}
command:
  - ${env}
  - ${program}
  - fit
  - --config=examples/configs/hdd_sdl_goal.yaml
  - --then_test=true
  - ${args}
parameters:
  model.temporal_discovery: {values: [false, true]}
  model.sample_discovery: {values: [false, true]}
  seed_everything: {values: [0, 1, 2]}
