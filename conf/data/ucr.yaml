# Time series from the UCR and UEA archives. See docs/reference/data.md.
family: ucr
name: GunPoint      # any archive name; `aebench-data list` shows them
root: null          # where the data lies; null: $AEBENCH_DATA, then the cache folder
batch_size: 16      # rows a step
val_fraction: null  # share of the training part kept for validation; null: 0.2
train_size: null    # use only this many training rows, validation included; null: all
scaling: global     # none, global, standard or minmax; fitted on training rows
gaps: mask          # missing values: mask (training mean in, not scored) or interpolate
lengths: pad        # short series: pad (with masked steps) or resample to the longest
