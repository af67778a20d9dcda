# Past = horizon = 3 frames. Add it after a forecasting config.
model:
  init_args: {horizon: 3}
data:
  init_args: {clip_length: 3}
