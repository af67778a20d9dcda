# Temporal DINO, Table 4: pretrained on Kinetics-400, fine-tuned on UCF101.
program: lightning-video
method: grid
metric: {name: val/accuracy, goal: maximize}
command:
  - ${env}
  - ${program}
  - fit
  - --config=examples/configs/ucf101_recognition.yaml
  - --pretrain.config=examples/configs/kinetics_tdino.yaml
  - --then_test=true
  - ${args}
parameters:
  model.backbone:
    values:
      - examples/configs/backbones/resnet50_lstm.yaml
      - examples/configs/backbones/r3d.yaml
      - examples/configs/backbones/vit_s_lstm.yaml
  data.fold: {values: [1, 2, 3]}
