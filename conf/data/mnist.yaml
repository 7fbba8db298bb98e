# MNIST and its variations, 28 x 28. See docs/reference/images.md.
family: mnist  # which reader loads it
name: full  # full, basic, rot, bg-rand, bg-img or bg-img-rot
root: null  # the data folder; null: $AEBENCH_DATA, else the cache folder
batch_size: 100  # rows per training step
val_fraction: null  # share of the training part held out; null: the published validation rows
train_size: null  # train on only this many rows; null: all
scaling: none  # pixels are already in [0, 1]
generated: false  # true rebuilds a variation from MNIST by the published rules, as <name>-generated
digit: null  # 0 to 9 keeps that digit alone, for reconstruction
test_size: null  # keep only the first N test rows; null: all
