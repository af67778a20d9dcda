# Add `--config examples/configs/wandb.yaml` after any other config to log to W&B too.
trainer:
  logger:
    class_path: lightning.pytorch.loggers.WandbLogger
    init_args: {project: lightning-video}
