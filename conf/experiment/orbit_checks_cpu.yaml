# @package _global_
# Does the orbit method help beyond the series that it was developed on?
# Other series, few MNIST samples and rotated digits.
#
# The orbit method away from the sets that it was developed on: sktime's series with every default left
# as it is, few MNIST samples, and pre-training on regenerated rot.
search: quick

blocks:
  - - &methods model=pca,ae,dae,cae,orbit
    - data.name=GunPoint,ArrowHead,ItalyPowerDemand,OSULeaf,ACSF1,PLAID,BasicMotions
    - net.linear_path=true
    - &seeds seed=range(3)
  - [*methods, data=mnist, "data.train_size=60,200", data.test_size=1000, data.batch_size=16, net.linear_path=true, *seeds]
  - - task=classification
    - model=mlp,dae,cae,orbit
    - data=mnist
    - data.name=rot
    - data.generated=true
    - data.train_size=3000
    - data.test_size=10000
    - net.latent=200
    - pretrain.lr=0.003
    - optimizer.lr=0.003
    - optimizer.schedule=cosine
    - patience=null
    - trainer.max_epochs=40
    - *seeds
