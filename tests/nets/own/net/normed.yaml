_target_: nets.own_networks.Normed
latent: 3
