# @package _global_
# Does the Group autoencoder beat AE, DAE and CAE+H with few samples?
# Few MNIST samples, and single digits.
#
# Cosentino et al. on few MNIST samples, and their preprint's single digits with a code of one unit.
search: full
track_test: true
net: {encoder: [512, 256, 128]}

blocks:
  - - &methods model=pca,ae,dae,cae_h,lie1,lie2
    - data=mnist
    - data.batch_size=16
    - data.train_size=50,100,300,1000
    - model.scale_free=false
    - seed=range(10)
  - - *methods
    - data=mnist
    - data.batch_size=16
    - data.digit=range(10)
    - data.train_size=100
    - net.latent=1
    - model.generators=dense
    - model.scale_free=false
    - seed=range(10)
