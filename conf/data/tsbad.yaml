# The univariate series of TSB-AD. Label 1 is an anomaly. See docs/results/anomalies.md.
family: tsbad
name: 001_NAB_id_1_Facility_tr_1007_1st_2014  # any file of TSB-AD-U; the number after _tr_ is its training rows
root: null          # where the data lies; null: $AEBENCH_DATA, then the cache folder
batch_size: 64      # windows a step
val_fraction: null  # share of the training part kept for validation, at its end; null: 0.2
train_size: null    # use only the last so many training windows, validation included; null: all
scaling: standard   # none, global, standard or minmax; fitted on training rows
window: auto        # rows a window, or auto to find that from the training rows
stride: 1           # rows from one window to the next
