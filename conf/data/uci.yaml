# Fifteen classic UCI tables. They have no test part of their own: use folds=10. See docs/reference/data.md.
family: uci
name: sonar         # `aebench-data list` shows the names
root: null          # where the data lies; null: $AEBENCH_DATA, then the cache folder
batch_size: 32      # rows a step
val_fraction: null  # share of the training part kept for validation; null: 0.2
train_size: null    # use only this many training rows, validation included; null: all
scaling: standard   # none, global, standard or minmax; fitted on training rows
grouped: true       # keep repeated rows, and the rows of one subject, on one side of every split
