# Rectangles and convex sets, 28 x 28. See docs/reference/images.md.
family: shapes  # which reader loads it
name: rect  # rect, rect-img or convex
root: null  # the data folder; null: $AEBENCH_DATA, else the cache folder
batch_size: 100  # rows per training step
val_fraction: null  # share of the training part held out; null: the published validation rows
train_size: null  # train on only this many rows; null: all
scaling: none  # pixels are already in [0, 1]
generated: false  # true draws the set by the published rules, as <name>-generated; needs no download
test_size: null  # keep only the first N test rows; null: all
