# Past = horizon = 12 frames. Add it after a forecasting config.
model:
  init_args: {horizon: 12}
data:
  init_args: {clip_length: 12}
