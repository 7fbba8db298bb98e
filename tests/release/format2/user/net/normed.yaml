_target_: plant.Normed
latent: 2
width: 4
