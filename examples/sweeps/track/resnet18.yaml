# Everything at once: ImageNet weights, Temporal DINO, SDL and mirroring.
program: lightning-video
method: grid
metric: {name: val/mAP, goal: maximize}
command:
  - ${env}
  - ${program}
  - fit
  - --config=examples/configs/track_resnet18.yaml
  - ${args}
  - --then_test=true
parameters:
  seed_everything: {values: [0, 1, 2, 3, 4]}
