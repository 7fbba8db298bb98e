app_name: aebench
header: "aebench compares regularized autoencoders, and trains whole grids as one stacked model."
footer: "Hydra's own flags: aebench --hydra-help"
template: |
  ${hydra.help.header}

  Examples
    aebench model=pca,ae,dae,orbit preset=strong data.name=GunPoint
    aebench model=pca,ae,cae search=quick data=file data.path=mine.csv
    aebench task=classification model=svm,dae,ddae_com data=uci data.name=sonar folds=10 search=quick
    aebench task=classification net=temporal preset=strong model=mlp,orbit data.name=OSULeaf
    aebench task=anomaly model=dae search=quick data=file data.path=log.csv data.time=time data.window=auto
    aebench experiment=group_ae dry_run=true     plan a study, and estimate its time
    aebench model=lie2 --cfg job                 show every key of a config, with its value

  Experiments (experiment=NAME), by the question that each answers
  ${experiments:}

  Config groups (group=option)
    task    ${options:task}
    model   ${options:model}
    net     ${options:net}
    data    ${options:data}
    preset  ${options:preset}

  Common keys
    search=none|quick|full|random  seed  folds  refit  patience  metric  model.lam  model.noise  net.latent
    optimizer.lr  trainer.max_epochs  data.name  data.labels  robustness  init_from  ablate  name  wandb.mode

  Other commands
    aebench-report DIR      tables, tests and figures of a study
    aebench-inspect DIR     one trained model's geometry
    aebench-apply DIR FILE  the winner's scores, filled table, codes or classes for a new file
    aebench-export DIR      the winner as an ONNX or torch.export file
    aebench-data            list, fetch or check data sets

  ${hydra.help.footer}
