# Photographs: four public sets, or your own folder. See docs/reference/images.md.
family: images  # which reader loads it
name: cifar10  # cifar10, cifar10-grey, norb, coil100 or caltech101; unused when path is set
root: null  # the data folder; null: $AEBENCH_DATA, else the cache folder
batch_size: 100  # rows per training step
val_fraction: null  # share of the training part held out; null: the default share
train_size: null  # train on only this many rows; null: all
scaling: none  # pixels are already in [0, 1]
path: null  # your own folder, zip or tar of images, with a subfolder per class
test_path: null  # a second one, to test on
size: 32  # images are resized to size x size
grey: false  # true keeps only the brightness, as <name>-grey
grouped: true  # keep copies among your own images on one side of every split
