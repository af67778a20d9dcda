# probe.yaml, after pretraining with the equations as printed.
protocol: probe
model:
  init_args:
    optimizer: {init_args: {lr: 0.02}}
pretrain+: [model.collapse_guard=false]
