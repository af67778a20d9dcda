# Past = horizon = 6 frames. Add it after a forecasting config.
model:
  init_args: {horizon: 6}
data:
  init_args: {clip_length: 6}
