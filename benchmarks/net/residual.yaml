_target_: benchmarks.residual.Residual
latent: 10
