app_name: aebench
header: "aebench compares regularized autoencoders, and trains whole grids as one stacked model."
footer: "Hydra's own flags: aebench --hydra-help"
template: |
  ${hydra.help.header}

  Examples
    aebench model=dae data=ucr data.name=GunPoint
    aebench -m model=pca,ae,dae,cae_h,lie2 search=quick seed='range(3)' data.name=GunPoint,ArrowHead
    aebench -m task=classification model=svm,dae,ddae_com data=uci data.name=sonar folds=10 search=quick
    aebench -m model=pca,ae,cae data=file data.path=mine.csv
    aebench experiment=group_ae dry_run=true
    aebench model=lie2 --cfg job          every key of a config, with its value

  Config groups (group=option)
  $APP_CONFIG_GROUPS
  Common keys
    preset=strong  search=none|quick|full  seed  folds  refit  patience  model.lam  model.noise  net.latent
    optimizer.lr  trainer.max_epochs  data.name  data.root  output_dir  wandb.mode

  Other commands
    aebench-report DIR      tables, tests and figures of a study
    aebench-inspect DIR     one trained model's geometry
    aebench-apply DIR FILE  the winner's scores, filled table, codes or classes for a new file
    aebench-export DIR      the winner as an ONNX or torch.export file
    aebench-data            list, fetch or check data sets

  ${hydra.help.footer}
