# @package _global_
# Does double denoising beat DAE and CAE?
# UCI tables and rect, with larger weights than the quick grid has.
#
# Are the quick grids to blame? ddae_com beyond their largest λ, on the sets of ddae_uci_cpu and on rect;
# and the SVM on rect, refitted at the gamma next to the one that validation chose.
defaults:
  - override /task: classification

blocks:
  - - model=ddae_com
    - &lambdas model.lam=10,100
    - &noises model.noise=0.3,1
    - data=uci
    - data.name=australian,banknote,breast-cancer-wisconsin,german,heart,ilpd,ionosphere,parkinsons,pima,seeds,sonar,vote,wdbc,wine
    - folds=10
  - - model=ddae_com
    - *lambdas
    - *noises
    - data=shapes
    - data.batch_size=50
    - refit=true
    - net.latent=500
    - pretrain.epochs=100
    - trainer.max_epochs=60
    - patience=null
    - optimizer.lr=0.003
    - optimizer.schedule=cosine
    - seed=0,1
  - [model=svm, data=shapes, refit=true, model.C=10, model.gamma=3]
