# Four convolutions and an LSTM, for 32 px frames: trains on a CPU in under a minute.
class_path: lightning_video.backbones.FrameLSTM
init_args:
  encoder:
    class_path: lightning_video.backbones.SmallCNN
    init_args: {grid: 2}
  hidden_size: 128
