# A quick check on UCF101, or a part of it: a linear head on a frozen ImageNet ResNet-18 and an untrained LSTM.
model:
  class_path: lightning_video.tasks.ClipClassification
  init_args:
    backbone:
      class_path: lightning_video.backbones.FrameLSTM
      init_args: {encoder: resnet18.a1_in1k, pretrained: true}
    freeze_backbone: true
    optimizer:
      class_path: torch.optim.AdamW
      init_args: {lr: 0.03}
data:
  class_path: datamodules.UCF101DataModule
  init_args: {root: data/ucf101, clip_length: 4, fps: 2, resize: 128, crop: 112, views: [2, 3], skip_bad_videos: true}
trainer: {max_epochs: 20, check_val_every_n_epoch: 20}
