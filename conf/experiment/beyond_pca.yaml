# @package _global_
# Which regularizer rebuilds series best on a dense network?
# The orbit method and its ablation, on the development sets.
#
# The orbit method against PCA and the papers' methods, all with a linear path; then its ablation.
# Epochs fall as the training part grows, which gives each set from 600 to 1500 steps.
search: quick
optimizer: {lr: 0.003, schedule: cosine}

blocks:
  - - &methods model=pca,ae,ae_wd,dae,cae,cae_h,ddae_com,ddae_sep,lie1,lie2,orbit
    - net.linear_path=true
    - &warps model.warps=learned,fixed
    - &seeds seed=range(3)
    - &small data.name=CBF,FaceFour,Wine,Trace
    - &long trainer.max_epochs=300
  - - *methods
    - net.linear_path=true
    - *warps
    - *seeds
    - &medium data.name=Haptics,InsectWingbeatSound,SyntheticControl
    - &middling trainer.max_epochs=80
  - - *methods
    - net.linear_path=true
    - *warps
    - *seeds
    - &large data.name=ECG5000,Earthquakes,FiftyWords,ShapesAll
    - &short trainer.max_epochs=45
  - ["model=ae,orbit", *seeds, *small, *long]
  - ["model=ae,orbit", *seeds, *medium, *middling]
  - ["model=ae,orbit", *seeds, *large, *short]
