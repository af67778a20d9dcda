# Temporal DINO's linear probe, against a frozen random backbone and the equations as printed.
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
      - examples/configs/parts/probe_random.yaml
      - examples/configs/parts/probe_printed.yaml
      - examples/configs/parts/probe.yaml
  seed_everything: {values: [0, 1, 2, 3, 4]}
