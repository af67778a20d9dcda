# A linear head on the frozen pretrained backbone.
protocol: probe
model:
  init_args:
    optimizer: {init_args: {lr: 0.02}}
