# The 34 sensor logs of SKAB. Label 1 is an anomaly. See docs/reference/data.md.
family: skab
name: valve1/0      # valve1/0 to 15, valve2/0 to 3, or other/1 to 14
root: null          # where the data lies; null: $AEBENCH_DATA, then the cache folder
batch_size: 32      # windows a step
val_fraction: null  # share of the training part kept for validation, at its end; null: 0.2
train_size: null    # use only the last so many training windows, validation included; null: all
scaling: standard   # none, global, standard or minmax; for each channel, fitted on training rows
window: 10          # rows a window, or auto
stride: 1           # rows from one window to the next
pause: null         # no window spans a step of more seconds; null: ten usual steps
train_rows: 400     # the training part, validation included
