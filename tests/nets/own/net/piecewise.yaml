_target_: nets.own_networks.Piecewise
latent: 3
