# @package _global_
# Which regularizer rebuilds series best on a dense network?
# The orbit method, with three times the epochs.
#
# The orbit method of beyond_pca, with three times the epochs.
search: quick
optimizer: {lr: 0.003, schedule: cosine}
net: {linear_path: true}

blocks:
  - [&methods "model=pca,orbit", &seeds seed=range(3), "data.name=CBF,FaceFour,Wine,Trace", trainer.max_epochs=900]
  - [*methods, *seeds, "data.name=Haptics,InsectWingbeatSound,SyntheticControl", trainer.max_epochs=240]
  - [*methods, *seeds, "data.name=ECG5000,Earthquakes,FiftyWords,ShapesAll", trainer.max_epochs=135]
