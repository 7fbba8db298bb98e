# @package _global_
# Does every method and data family still run?
# A few steps of each, on the small files that `make smoke` generates.
trainer:
  max_epochs: 3

blocks:
  - - model=mean,pca,ae,ae_wd,dae,cae,cae_h,ksparse,ddae_com,ddae_sep,lie1,lie2,orbit,geometric,isometric,vae,wae,sparse,masked,aae,vq,contrastive
    - data.name=GunPoint
    - search=quick
    - seed=0,1
  - - task=classification
    - model=majority,logistic,svm,mlp,ae,ae_wd,dae,cae,cae_h,ksparse,ddae_com,ddae_sep,vae,wae,sparse,masked,aae,vq,contrastive
    - data=uci
    - data.name=banknote
    - folds=2
    - refit=true
    - pretrain.epochs=2
  - [task=classification, "model=dtw,minirocket", data.name=GunPoint]
  - [task=classification, "model=svm,dae", data=splice, data.name=junction, pretrain.epochs=2]
  - [task=classification, "model=logistic,cae", data=mnist, pretrain.epochs=2]
  - ["model=pca,dae", data=shapes, data.generated=true, data.train_size=200, data.test_size=100]
  - ["model=pca,dae", data=adbench, data.name=wine, net.latent=2]
  - ["model=pca,dae", data=skab]
  - [net=temporal, "model=masked,contrastive", metric=probe, data.name=GunPoint]
  - [model=ae, data=images, net=conv]
  - ["model=lie1,lie2", data=orbit, net.latent=1, "model.generators=low_rank,dense,none"]
  - ["model=pca,ae", data=file, "data.path=${oc.env:AEBENCH_DATA}/table.csv", data.label=kind, net.latent=2]
  - [task=imputation, "model=mean,knn,iterative,ae,cae", data=uci, data.name=banknote, trainer.max_steps=6]
  - [task=imputation, net=temporal, data=ett, data.window=12, data.train_rows=200, trainer.max_steps=6]
  - [task=imputation, "model=interpolation,dae", data=skab, data.run=4, trainer.max_steps=6]
  - [task=anomaly, "model=pca,knn,lof,iforest,dae", search=quick, data=adbench, data.name=wine, trainer.max_steps=6]
  - [task=anomaly, "model=pca,cae", data=skab, trainer.max_steps=6]
  - [task=anomaly, "model=pca,dae", data=tsbad, data.name=009, trainer.max_steps=6]
