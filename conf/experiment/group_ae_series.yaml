# @package _global_
# Cosentino et al.'s ten runs and whole grids on twelve of their UCR sets, with widths 128 and 64 and the
# Lie methods' defaults. cae_h has the whole grid of λ at one of the paper's four noises.
search: full
track_test: true

blocks:
  - - model=pca,ae,dae,lie1,lie2
    - &sets data.name=CBF,Trace,Wine,ShapesAll,FiftyWords,WordSynonyms,InsectWingbeatSound,ECG5000,Earthquakes,Haptics,FaceFour,SyntheticControl
    - &seeds seed=range(10)
  - [model=cae_h, model.noise=0.1, *sets, *seeds]
