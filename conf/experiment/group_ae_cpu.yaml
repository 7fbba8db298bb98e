# @package _global_
# Does the Group autoencoder beat AE, DAE and CAE+H with few samples?
# Three runs and the quick grids on twelve UCR sets, with cae_h.
#
# group_ae, reduced to twelve UCR sets, three runs, the quick grids, widths 128 and 64, and the Lie methods'
# defaults. group_ae_few_cpu has the whole grids and the paper's penalty.
search: quick
track_test: true

blocks:
  - - model=pca,ae,dae,cae_h,lie1,lie2
    - data=ucr
    - data.name=CBF,Trace,Wine,ShapesAll,FiftyWords,WordSynonyms,InsectWingbeatSound,ECG5000,Earthquakes,Haptics,FaceFour,SyntheticControl
    - seed=range(3)
