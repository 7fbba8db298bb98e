# The 47 classical tables of ADBench. Label 1 is an anomaly. See docs/reference/data.md.
family: adbench
name: cardio        # `aebench-data list adbench` shows the names
root: null          # where the data lies; null: $AEBENCH_DATA, then the cache folder
batch_size: 64      # rows a step
val_fraction: null  # share of the training part kept for validation; null: 0.2
train_size: null    # use only this many training rows, validation included; null: all
scaling: standard   # none, global, standard or minmax; fitted on training rows
grouped: false      # true keeps repeated rows on one side of every split, unlike the published protocol
