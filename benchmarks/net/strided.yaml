_target_: benchmarks.strided.Strided
latent: 10
