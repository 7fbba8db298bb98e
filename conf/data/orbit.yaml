family: orbit
name: rotation      # rotation, shift or torus
root: null          # unused: orbits are computed
batch_size: 16
val_fraction: 0.25
train_size: 16      # drawn afresh by each seed, validation points included
scaling: none
features: 32        # the dimension that the orbit is embedded in
extent: 0.5         # the share of a full turn that it covers
