# The control for probe.yaml: the frozen backbone is untrained.
protocol: supervised
model:
  init_args:
    optimizer: {init_args: {lr: 0.02}}
    freeze_backbone: true
