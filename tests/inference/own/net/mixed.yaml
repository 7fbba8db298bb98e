_target_: mixed_net.Mixed
latent: 3
