# SDL's transformer, small enough for a CPU and 32 px frames.
class_path: lightning_video.backbones.SpatioTemporalTransformer
init_args: {width: 48, depth: 2, heads: 2, patch_size: 8, image_size: 32, window: 6, tubelet: 3}
