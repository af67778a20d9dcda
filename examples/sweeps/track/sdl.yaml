# The four rows of SDL's Table II. Both parts off is the baseline, step for step.
program: lightning-video
method: grid
metric: {name: val/mAP, goal: maximize}
command:
  - ${env}
  - ${program}
  - fit
  - --config=examples/configs/track_sdl.yaml
  - ${args}
  - --then_test=true
parameters:
  model.temporal_discovery: {values: [false, true]}
  model.sample_discovery: {values: [false, true]}
  seed_everything: {values: [0, 1, 2, 3, 4]}
