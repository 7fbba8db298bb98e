# @package _global_
# Every method, task, network, own format and setting of version 0.1.0, on the files of `write_formats`.
defaults:
  - override /data: file

data: {path: train.csv, label: kind}
trainer: {max_epochs: 1}

blocks:
  - ["model=mean,pca,ae,ae_wd,dae,cae,cae_h,ksparse,ddae_com,ddae_sep,lie1,lie2,orbit,geometric,isometric,damped", data.kind=series, net.latent=3]
  - - task=classification
    - model=majority,logistic,svm,mlp,ae,ae_wd,dae,cae,cae_h,ksparse,ddae_com,ddae_sep
    - pretrain.epochs=1
  - ["model=cae,dae", search=full]

  - [model=cae_h, model.lam=1.0, model.noise=0.2, model.gamma=3, model.draws=1]
  - ["model=ddae_com,ddae_sep", model.corruption=masking, model.hidden_noise=0.1, model.hidden_corruption=gaussian, model.detach_target=true]
  - [model=ddae_com, "model.constraint=cae,ksparse", model.contraction=1, model.k=2]
  - ["model=lie1,lie2", "model.generators=dense,none", model.count=2, model.rank=2, "model.scale_free=true,false", model.step=0.2]
  - [model=orbit, data.kind=series, model.warps=fixed, model.modes=2, model.neighbours=2]
  - [task=classification, "model=svm,logistic", model.C=10, model.gamma=0.3]

  - ["net=conv,layerwise", data.kind=series]
  - [net=conv, data.kind=series, "net.channels=[2]", net.kernel=5]
  - ["net.encoder=[5]", "net.decoder=null,[5],[3,4]", net.activation=abs, net.code_activation=true]
  - [net.tied=true, net.output=sigmoid, data.scaling=minmax]
  - [net.linear_path=true, net.latent=2]
  - [optimizer.name=sgd, optimizer.lr=1e-2, optimizer.momentum=0, optimizer.schedule=cosine, patience=2]
  - ["trainer.precision=32,64", +trainer.limit_train_batches=1, +trainer.deterministic=true]
  - [task=classification, net=mlp, probe=true, pretrain.epochs=1, pretrain.optimizer=sgd, pretrain.lr=0.1]
  - ["seed=1,2", folds=3, fold=1, data.batch_size=4, track_test=true]

  - [model=pca, "net.latent=1,2", "tune=[net.latent]", folds=2]
  - [model=mean, "data.scaling=none,global,standard,minmax"]
  - [model=mean, data.val_fraction=0.3, data.train_size=20, data.grouped=false, data.test_path=test.csv]
  - [model=mean, "data.name=renamed,2026,1.5"]
  - [model=mean, "data.label=-1,8,null", "data.drop=[],[a,2]"]
  - [model=mean, "data.path=tabs.tsv,spaces.txt,packed.csv.gz,book.xlsx,columns.parquet,bare.data", data.label=-1]
  - [model=mean, "data.path=rows.npy,channels.npy,arrays.npz,series.ts", data.label=null]
  - [model=mean, data.path=book.xlsx, data.sheet=Rows, data.header=true]
  - [model=mean, data.path=european.csv, data.separator=semicolon, data.decimal=comma, data.charset=cp1252, data.skip_rows=1]
  - [model=mean, data.path=mixed.csv, "data.group=null,site", "data.missing=[],[-999]"]
  - [model=mean, data.path=mixed.csv, "data.categorical=[grade]", data.match_case=true]
  - [model=mean, data.path=ragged.ts, data.label=null, "data.gaps=mask,interpolate", "data.lengths=pad,resample"]
