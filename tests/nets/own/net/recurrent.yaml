_target_: nets.own_networks.Recurrent
latent: 3
