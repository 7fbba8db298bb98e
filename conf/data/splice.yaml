# DNA windows around splice sites, or your own FASTA files. See docs/reference/data.md and docs/reference/files.md.
family: splice
name: donor         # acceptor, donor or junction
root: null          # where the data lies; null: $AEBENCH_DATA, then the cache folder
batch_size: 64      # rows a step
val_fraction: null  # share of the training part kept for validation; null: 0.2
train_size: null    # use only this many training rows, validation included; null: all
scaling: none       # none, global, standard or minmax; fitted on training rows
encoding: one_hot   # one_hot (four features a letter) or scalar (A, C, G, T = 0, 1/3, 2/3, 1)
grouped: true       # keep repeated sequences on one side of every split
path: null          # your own FASTA file, or a folder with one for each class
test_path: null     # its test part, laid out in the same way
