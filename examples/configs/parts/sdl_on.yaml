# Both parts of SDL on, as one value of a sweep.
model:
  init_args: {temporal_discovery: true, sample_discovery: true}
