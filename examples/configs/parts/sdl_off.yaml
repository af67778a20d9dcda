# Both parts of SDL off, as one value of a sweep.
model:
  init_args: {temporal_discovery: false, sample_discovery: false}
