# Hourly logs of two electricity transformers, split as in TSI-Bench. See docs/results/imputation.md.
family: ett
name: ETTh1           # or ETTh2
root: null            # where the data lies; null: $AEBENCH_DATA, then the cache folder
batch_size: 32        # windows a step
val_fraction: 0.2613  # share of the training part kept for validation, at its end: 3,672 rows
train_size: null      # use only the last so many training windows, validation included; null: all
scaling: standard     # none, global, standard or minmax; for each channel, fitted on training rows
window: 48            # rows a window
stride: 1             # rows from one window to the next
train_rows: 13920     # the training part, validation included
