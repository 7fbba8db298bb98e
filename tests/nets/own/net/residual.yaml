_target_: nets.own_networks.Residual
latent: 3
