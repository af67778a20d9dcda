# A fast head on a slower pretrained backbone.
protocol: finetune
model:
  init_args:
    optimizer: {init_args: {lr: 0.003}}
    backbone_lr_scale: 0.3
