# @package _global_
# A name is the method's, then after a dot what sets the case apart.
defaults:
  - override /data: file

data: {path: train.csv, test_path: test.csv, label: kind, kind: series, batch_size: 12}
net: {encoder: [6], latent: 3}
optimizer: {lr: 0.02}
trainer: {max_epochs: 3, precision: 64, accelerator: cpu}
stack: {workers: 1}
wandb: {mode: disabled}
weights: none

blocks:
  - ["model=mean,pca,ae,ae_wd,dae,cae,cae_h,ksparse,ddae_com,ddae_sep,lie2,orbit,geometric,isometric,hooked"]
  - [model=lie1, model.lam=100]
  - ["model=vae,wae,sparse,masked"]
  - ["model=vae,wae,sparse,masked,dtw", task=classification, "net.encoder=[]", net.activation=leaky_relu, pretrain.epochs=2]
  - ["model=aae,vq"]
  - ["model=aae,vq", task=classification, "net.encoder=[]", net.activation=leaky_relu, pretrain.epochs=2]
  - [model=sparse, model.name=sparse.l1, model.form=l1]
  - - task=classification
    - model=majority,logistic,svm,mlp,ae,ae_wd,dae,cae,cae_h,ksparse,ddae_com,ddae_sep,lie2,orbit,geometric,isometric
    - net.encoder=[]
    - net.activation=leaky_relu
    - pretrain.epochs=2
  - [model=lie1, model.lam=100, task=classification, "net.encoder=[]", net.activation=leaky_relu, pretrain.epochs=2]
  - [model=dae, model.name=dae.sigmoid, task=classification, data.scaling=minmax, pretrain.epochs=2, optimizer.lr=0.1]
  - [model=ae, model.name=ae.sgd, optimizer.name=sgd, optimizer.schedule=cosine]
  - [model=ae, model.name=ae.linear_path, net.linear_path=true, optimizer.lr=0.001]
  - [model=cae, model.name=cae.conv, net=conv, "net.channels=[2]"]
  - [model=cae, model.name=cae.tanh, net.activation=tanh, net.tied=true]
  - [model=dae, model.name=dae.masking, model.corruption=masking]
  - [model=dae, model.name=dae.salt_pepper, model.corruption=salt_pepper]
  - [model=ddae_com, model.name=ddae_com.cae, model.constraint=cae, model.detach_target=true]
  - [model=ddae_sep, model.name=ddae_sep.ksparse, model.constraint=ksparse]
  - [model=lie1, model.name=lie1.structured, model.generators=structured, model.scale_free=false]
  - [model=lie2, model.name=lie2.closed_form, model.generators=dense, model.update=closed_form, net.latent=1]
  - [model=orbit, model.name=orbit.fixed, model.warps=fixed]
