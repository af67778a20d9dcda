# The Temporal DINO paper's 60/20/20 split. Pretraining and forecasting must share it.
class_path: datamodules.ROADDataModule
init_args: {root: data/road, split: paper, clip_length: 12, batch_size: 32}
