# @package _global_
search: quick
data: {batch_size: 8}
trainer: {max_epochs: 4, precision: 64, accelerator: cpu}
stack: {workers: 1, checkpoint_seconds: 0}
wandb: {mode: disabled}

blocks:
  - ["model=pca,cae,damped", data=file, data.path=train.csv, data.label=kind, "net.encoder=[4]", net.latent=2, optimizer.lr=0.02]
  - [task=classification, "model=svm,dae", data=file, data.path=train.csv, data.label=kind, net.latent=3, pretrain.epochs=2, refit=true, optimizer.lr=0.1]
