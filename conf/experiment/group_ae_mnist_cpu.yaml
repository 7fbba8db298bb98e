# @package _global_
# Does the Group autoencoder beat AE, DAE and CAE+H with few samples?
# Few MNIST samples, reduced for a CPU.
#
# group_ae_mnist, reduced to two sample sizes, two digits, three runs, the quick grids and 1000 test rows.
defaults:
  - override /data: mnist

search: quick
data: {batch_size: 16, test_size: 1000}

blocks:
  - [&methods "model=pca,ae,dae,cae_h,lie1,lie2", "data.train_size=60,200", seed=range(3)]
  - [*methods, "data.digit=1,3", data.train_size=60, net.latent=1, seed=range(3)]
