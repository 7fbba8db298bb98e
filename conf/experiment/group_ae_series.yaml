# @package _global_
# Does the Group autoencoder beat AE, DAE and CAE+H with few samples?
# The paper's ten runs and whole grids on twelve UCR sets, without cae_h.
#
# Cosentino et al.'s ten runs and whole grids on twelve of their UCR sets, with widths 128 and 64 and the
# Lie methods' defaults. cae_h, whose 28 settings cost more than all the rest, is left to group_ae_cpu.
search: full
track_test: true

blocks:
  - - model=pca,ae,dae,lie1,lie2
    - data.name=CBF,Trace,Wine,ShapesAll,FiftyWords,WordSynonyms,InsectWingbeatSound,ECG5000,Earthquakes,Haptics,FaceFour,SyntheticControl
    - seed=range(10)
