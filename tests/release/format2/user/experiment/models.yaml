# @package _global_
# A model of each kind that can be applied. The data's name tells the kinds apart.
defaults:
  - override /data: file

data: {path: table.csv, label: fault, batch_size: 16}
net: {latent: 3}
optimizer: {lr: 0.03}
stack: {workers: 1}
wandb: {mode: disabled}

blocks:
  - [data.name=detector, task=anomaly, "model=pca,dae", search=quick, "net.decoder=[4]", trainer.max_steps=30, threshold.false_alarms=0.2]
  - [data.name=watcher, task=anomaly, "model=pca,dae", "net.decoder=[4]", trainer.max_steps=30, threshold.false_alarms=0.1, data.path=log.csv, data.time=time, data.window=4]
  - [data.name=imputer, task=imputation, model=dae, trainer.max_steps=60]
  - [data.name=log_imputer, task=imputation, model=masked, trainer.max_steps=60, data.path=log.csv, data.time=time, data.window=4]
  - [data.name=classifier, task=classification, model=dae, "net.encoder=[4]", pretrain.epochs=2, trainer.max_epochs=8]
  - [data.name=encoder, "model=pca,vae,ksparse", "net.encoder=[4]", trainer.max_epochs=3, "metrics=[mae]"]
  - [data.name=projector, model=ae, "net.encoder=[4]", net.linear_path=true, net.project=2, optimizer.lr=0.003, trainer.max_epochs=3]
  - [data.name=log_encoder, model=cae, net=conv, "net.channels=[2]", trainer.max_epochs=3, data.path=log.csv, data.time=time, data.window=4]
  - [data.name=own, model=dae, net=normed, metric=peak, trainer.max_epochs=3]
