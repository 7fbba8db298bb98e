# @package _global_
# The methods, tasks and keys that commit b8d6116 added, and the formats that it reads.
defaults:
  - override /data: file

data: {path: table.csv, label: fault}
net: {latent: 2}
trainer: {max_steps: 1}
stack: {workers: 1}
wandb: {mode: disabled}
weights: none

blocks:
  - ["model=vae,wae,sparse,masked", search=quick]
  - [model=dae, search=random, budget=3]
  - [task=anomaly, "model=pca,knn,lof,iforest,ae,cae"]
  - [task=anomaly, model=dae, search=quick, "selection=pool,labels"]
  - [task=anomaly, model=pca, threshold.false_alarms=0.05, threshold.margin=2, data.normal=0, "metric=auroc,f1"]
  - [task=anomaly, model=pca, data.label=null, "data.drop=[fault]"]
  - [task=imputation, "model=mean,knn,iterative,ae,dae"]
  - [task=imputation, model=ae, data.hidden=0.1, data.run=2, fill.hide=0, fill.passes=1, metric=mae]
  - [task=classification, model=dtw, data.path=rows.npz, data.label=null, data.kind=series, model.window=0]
  - [task=classification, model=dae, pretrain.max_steps=1, last_epoch=true, metric=balanced_error]
  - [task=classification, "model=mlp,orbit", preset=strong, pretrain.max_steps=1, data.path=rows.npz, data.label=null, data.kind=series]
  - ["model=ae,orbit", preset=strong, data.path=rows.npz, data.label=null, data.kind=series]

  - [optimizer.name=adamw, optimizer.weight_decay=0.1, net.dropout=0.1, net.activation=gelu]
  - ["net=shallow,wide,normed"]
  - [model=pca, "metric=nmse,knn,probe,cluster,trustworthiness,peak"]
  - [model=mean, group_twins=true, data.merge=false, "data.keep=[load]"]

  - [task=anomaly, model=pca, data.path=log.csv, "data.time=null,time", "data.window=null,4"]
  - [task=anomaly, model=pca, data.path=log.csv, data.time=time, data.window=4, data.stride=2, data.train_rows=90, data.pause=1200, data.day_first=false]
  - [task=imputation, "model=interpolation,dae", data.path=log.csv, data.time=time, data.window=4]
  - [model=mean, data.path=dates.csv, "data.time=[day,hour]", data.day_first=true, data.window=3, data.label=null]
  - [model=mean, "data.path=rows.arff,rows.libsvm,rows.tsf", data.label=null]
