# SDL against its baseline, on the labels that benchmarks/noisy_labels.py writes.
program: lightning-video
method: grid
metric: {name: val/mAP, goal: maximize}
command:
  - ${env}
  - ${program}
  - fit
  - ${args}
  - --data.labels=noisy_labels.csv
  - --then_test=true
parameters:
  config:
    values:
      - examples/configs/track_baseline.yaml
      - examples/configs/track_sdl.yaml
  seed_everything: {values: [0, 1, 2, 3, 4]}
