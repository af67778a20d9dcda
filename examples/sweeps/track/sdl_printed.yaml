# SDL as printed: the classifier is trained on the features that Eq. 6 has mixed with the true label's atom.
program: lightning-video
method: grid
metric: {name: val/mAP, goal: maximize}
command:
  - ${env}
  - ${program}
  - fit
  - --config=examples/configs/track_sdl.yaml
  - --model.feature_update=classifier
  - --trainer.check_val_every_n_epoch=20  # the last epoch alone, or best.ckpt is one from before Eq. 6 starts
  - ${args}
  - --then_test=true
parameters:
  seed_everything: {values: [0, 1, 2, 3, 4]}
