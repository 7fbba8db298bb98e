# @package _global_
# Does the Group autoencoder beat AE, DAE and CAE+H with few samples?
# The paper's whole protocol, which needs a GPU.
#
# Cosentino et al., section 5: ten runs of 125 epochs, batches of 16 and a code of 10, on the paper's data
# sets, grids and penalty. The paper gives no widths or learning rate. Its dense generators are replaced by
# low-rank ones on the images, and model.generators=low_rank does that everywhere.
search: full
track_test: true
net: {encoder: [512, 256, 128]}

blocks:
  - - model=pca,ae,dae,cae_h,lie1,lie2
    - data=ucr
    - data.name=CBF,Yoga,Trace,Wine,ShapesAll,FiftyWords,WordSynonyms,InsectWingbeatSound,ECG5000,Earthquakes,Haptics,FaceFour,SyntheticControl
    - &noises model.noise=0.0316,0.1,0.316,1
    - model.generators=dense
    - model.scale_free=false
    - seed=range(10)
  - ["model=pca,ae,dae,cae_h,lie1,lie2", data=mnist, data.batch_size=16, *noises, model.scale_free=false, seed=range(10)]
  - ["model=pca,ae,dae,lie1", data=images, data.name=cifar10, data.batch_size=16, *noises, model.scale_free=false, seed=range(10)]
