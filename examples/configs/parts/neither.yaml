# The control for track_best.yaml: no pretraining, and both parts of SDL off.
protocol: supervised
model:
  init_args: {temporal_discovery: false, sample_discovery: false}
