"""Records a training step once and replays it: in compiled kernels on a CPU, as a CUDA graph on a GPU."""
