# @package _global_
# Does the Group autoencoder beat AE, DAE and CAE+H with few samples?
# The four smallest UCR sets, with every form of the penalty.
#
# The four UCR sets with the fewest training rows, with the whole grids, both forms of the Lie penalty,
# the control that has no generators, and the paper's dense generators.
search: full
track_test: true

blocks:
  - - model=pca,ae,dae,cae_h,lie1,lie2
    - &sets data.name=CBF,FaceFour,Wine,Trace
    - model.generators=low_rank,none
    - model.scale_free=true,false
    - seed=range(3)
  - ["model=lie1,lie2", *sets, model.generators=dense, model.scale_free=false, seed=range(3)]
