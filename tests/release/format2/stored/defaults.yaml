# What each choice put into the config of commit b8d6116.
"": {search: none, budget: 12, metric: null, metrics: [], tune: [], seed: 0, folds: null, fold: null, patience: null,
  last_epoch: false, refit: false, group_twins: false, track_test: false, optimizer: {name: adam, lr: 0.001, momentum: 0.9,
    weight_decay: 0.01, schedule: constant}, trainer: {max_epochs: 125, max_steps: null, accelerator: auto, devices: auto,
    precision: 32-true}, engine: auto, stack: {max_size: null, workers: auto, checkpoint_seconds: 30}, wandb: {
    mode: offline, project: aebench, entity: null}, name: default, output_dir: null, weights: chosen, reuse: [],
  retrain: false, dry_run: false, max_trials: 50000, blocks: [], task: reconstruction, preset: {}}
"model=ae": {model: {name: ae, display_name: AE, _target_: aebench.methods.ae.Plain}}
"model=ae_wd": {model: {name: ae_wd, display_name: AE+wd, _target_: aebench.methods.ae_wd.WeightDecay, lam: 0.01, grid: {quick: {
        lam: [0.001, 0.01, 0.1, 1]}, full: {lam: [1.0e-05, 0.0001, 0.001, 0.01, 0.1, 1, 10]}, random: {lam: {
          low: 1.0e-05, high: 10, log: true}}}}}
"model=cae": {model: {name: cae, display_name: CAE, _target_: aebench.methods.cae.Contractive, lam: 0.1, grid: {quick: {lam: [
          0.01, 0.1, 1, 10]}, full: {lam: [0.001, 0.01, 0.1, 1, 10, 100, 1000]}, random: {lam: {low: 0.001, high: 1000,
          log: true}}, anomaly: {quick: {lam: [0.003, 0.03, 0.3, 3]}}}}}
"model=cae_h": {model: {name: cae_h, display_name: CAE+H, _target_: aebench.methods.cae_h.HigherOrderContractive, lam: 0.1, noise: 0.1,
    gamma: null, draws: 2, grid: {quick: {lam: [0.01, 0.1, 1, 10]}, full: {lam: [0.001, 0.01, 0.1, 1, 10, 100,
          1000], noise: [0.0316, 0.1, 0.316, 1]}, random: {lam: {low: 0.001, high: 1000, log: true}, noise: {
          low: 0.0316, high: 1, log: true}}, anomaly: {quick: {lam: [0.003, 0.03, 0.3, 3]}}}}}
"model=dae": {model: {name: dae, display_name: DAE, _target_: aebench.methods.dae.Denoising, noise: 0.3, corruption: gaussian,
    grid: {quick: {noise: [0.1, 0.3, 0.6, 1]}, full: {noise: [0.0316, 0.1, 0.2, 0.316, 0.5, 0.7, 1]}, random: {
        noise: {low: 0.0316, high: 1, log: true}}, anomaly: {quick: {noise: [0.1, 0.25, 0.5, 1]}}}}}
"model=ddae_com": {model: {name: ddae_com, display_name: DDAE-COM, _target_: aebench.methods.ddae_com.Combined, lam: 1.0, noise: 0.3,
    corruption: gaussian, hidden_noise: null, hidden_corruption: null, detach_target: false, constraint: dae,
    contraction: 0.1, k: 0.5, grid: {quick: {noise: [0.3, 1], lam: [0.3, 3]}, full: {noise: [0.1, 0.316, 0.5,
          1], lam: [0.001, 0.01, 0.1, 1, 10, 100]}, random: {noise: {low: 0.1, high: 1, log: true}, lam: {low: 0.001,
          high: 100, log: true}}, anomaly: {quick: {noise: [0.25, 0.7], lam: [0.03, 0.3]}}}}}
"model=ddae_sep": {model: {name: ddae_sep, display_name: DDAE-SEP, _target_: aebench.methods.ddae_sep.Separate, noise: 0.3, corruption: gaussian,
    hidden_noise: null, hidden_corruption: null, detach_target: false, constraint: dae, contraction: 0.1, k: 0.5,
    grid: {quick: {noise: [0.1, 0.3, 0.6, 1]}, full: {noise: [0.0316, 0.1, 0.2, 0.316, 0.5, 0.7, 1], hidden_noise: [
          0.1, 0.316, 1]}, random: {noise: {low: 0.0316, high: 1, log: true}, hidden_noise: {low: 0.1, high: 1,
          log: true}}, anomaly: {quick: {noise: [0.1, 0.25, 0.5, 1]}}}}}
"model=dtw": {model: {name: dtw, display_name: 1-NN DTW, _target_: aebench.methods.series.DTW, tasks: [classification], uses: [],
    window: 1.0, grid: {quick: {window: [0, 0.03, 0.1, 1]}, full: {window: [0, 0.01, 0.03, 0.05, 0.1, 0.2, 1]},
      random: {window: {low: 0.01, high: 1, log: true}}}}}
"model=geometric": {model: {name: geometric, display_name: Geometric AE, _target_: aebench.methods.geometric.Geometric, lam: 0.1,
    grid: {quick: {lam: [0.01, 0.1, 1, 10]}, full: {lam: [0.001, 0.01, 0.1, 1, 10, 100, 1000]}, random: {lam: {
          low: 0.001, high: 1000, log: true}}}}}
"model=iforest": {model: {name: iforest, display_name: Isolation forest, _target_: aebench.methods.outliers.IsolationForest, tasks: [
      anomaly], uses: [], trees: 100}}
"model=interpolation": {model: {name: interpolation, display_name: Interpolation, _target_: aebench.methods.imputers.Interpolation, tasks: [
      imputation], uses: []}}
"model=isometric": {model: {name: isometric, display_name: Isometric AE, _target_: aebench.methods.isometric.Isometric, lam: 10.0,
    grid: {quick: {lam: [0.1, 1, 10, 100]}, full: {lam: [0.001, 0.01, 0.1, 1, 10, 100, 1000]}, random: {lam: {
          low: 0.001, high: 1000, log: true}}}}}
"model=iterative": {model: {name: iterative, display_name: Iterative, _target_: aebench.methods.imputers.Iterative, tasks: [imputation],
    uses: [], rounds: 10, grid: {quick: {rounds: [1, 2, 4, 10]}, full: {rounds: [1, 2, 3, 4, 6, 10, 20]}}}}
"model=knn": {model: {name: knn, display_name: k-NN, _target_: aebench.methods.neighbours.Neighbours, tasks: [anomaly, imputation],
    uses: [], k: 5}}
"model=ksparse": {model: {name: ksparse, display_name: k-sparse AE, _target_: aebench.methods.ksparse.KSparse, k: 0.5, grid: {
      quick: {k: [0.1, 0.25, 0.5, 0.8]}, full: {k: [0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9]}, random: {k: {low: 0.05,
          high: 0.9}}}}}
"model=lie1": {model: {name: lie1, display_name: Lie 1st, _target_: aebench.methods.lie1.FirstOrder, lam: 1.0, step: 0.1, generators: low_rank,
    count: null, rank: 4, scale_free: true, update: gradient, grid: {quick: {lam: [0.1, 1, 10, 100]}, full: {
        lam: [0.001, 0.01, 0.1, 1, 10, 100, 1000]}, random: {lam: {low: 0.001, high: 1000, log: true}}}}}
"model=lie2": {model: {name: lie2, display_name: Lie 2nd, _target_: aebench.methods.lie2.SecondOrder, lam: 10.0, generators: low_rank,
    count: null, rank: 4, scale_free: false, update: gradient, grid: {quick: {lam: [1, 10, 100, 1000]}, full: {
        lam: [0.001, 0.01, 0.1, 1, 10, 100, 1000]}, random: {lam: {low: 0.001, high: 1000, log: true}}}}}
"model=lof": {model: {name: lof, display_name: LOF, _target_: aebench.methods.outliers.LocalOutlierFactor, tasks: [anomaly],
    uses: [], k: 20, rows: 10000}}
"model=logistic": {model: {name: logistic, display_name: Logistic, _target_: aebench.methods.references.Logistic, tasks: [classification],
    uses: [], C: 1.0, grid: {quick: {C: [0.01, 0.1, 1, 10]}, full: {C: [0.001, 0.01, 0.1, 1, 10, 100, 1000]},
      random: {C: {low: 0.001, high: 1000, log: true}}}}}
"model=majority": {model: {name: majority, display_name: Majority, _target_: aebench.methods.references.Majority, tasks: [classification],
    uses: []}}
"model=masked": {model: {name: masked, display_name: Masked AE, _target_: aebench.methods.masked.Masked, ratio: 0.25, patch: 0.05,
    grid: {quick: {ratio: [0.25, 0.5], patch: [1, 0.05]}, full: {ratio: [0.1, 0.25, 0.5, 0.75], patch: [1, 0.05]},
      random: {ratio: {low: 0.1, high: 0.75}, patch: [1, 0.05]}}}}
"model=mean": {model: {name: mean, display_name: Mean, _target_: aebench.methods.references.Mean, tasks: [reconstruction, imputation],
    uses: []}}
"model=minirocket": {model: {name: minirocket, display_name: MiniRocket, _target_: aebench.methods.series.MiniRocket, tasks: [classification],
    uses: [], kernels: 10000}}
"model=mlp": {model: {name: mlp, display_name: MLP, _target_: aebench.methods.ae.Plain, tasks: [classification], uses: [net,
      optimizer, probe, patience, trainer, data.batch_size]}}
"model=orbit": {model: {name: orbit, display_name: Orbit AE, _target_: aebench.methods.orbit.Orbit, lam: 0.6, warps: learned,
    modes: 8, neighbours: 3, moves_in_finetuning: false, grid: {quick: {lam: [0.15, 0.3, 0.6, 1.2]}, full: {lam: [
          0.075, 0.15, 0.3, 0.45, 0.6, 1.2, 2]}, random: {lam: {low: 0.075, high: 2, log: true}}}}}
"model=pca": {model: {name: pca, display_name: PCA, _target_: aebench.methods.references.PCA, tasks: [reconstruction, anomaly],
    uses: [net.latent]}}
"model=sparse": {model: {name: sparse, display_name: Sparse AE, _target_: aebench.methods.sparse.Sparse, lam: 0.1, form: kl, rate: 0.05,
    grid: {quick: {lam: [0.1, 1], form: [kl, l1]}, full: {lam: [0.001, 0.01, 0.1, 1, 10], form: [kl, l1]}, random: {
        lam: {low: 0.001, high: 10, log: true}, form: [kl, l1]}}}}
"model=svm": {model: {name: svm, display_name: SVM, _target_: aebench.methods.references.SVM, tasks: [classification], uses: [],
    C: 1.0, gamma: 1.0, grid: {quick: {C: [1, 10], gamma: [0.3, 1]}, full: {C: [1, 10, 100], gamma: [0.1, 0.3,
          0.6, 1, 1.5, 2, 2.5, 3, 4, 6]}, random: {C: {low: 1, high: 100, log: true}, gamma: {low: 0.1, high: 6,
          log: true}}}}}
"model=vae": {model: {name: vae, display_name: VAE, _target_: aebench.methods.vae.Variational, beta: 1.0, grid: {quick: {beta: [
          0.01, 0.1, 1, 4]}, full: {beta: [0.001, 0.01, 0.03, 0.1, 0.3, 1, 4]}, random: {beta: {low: 0.001, high: 4,
          log: true}}}}}
"model=wae": {model: {name: wae, display_name: WAE, _target_: aebench.methods.wae.Wasserstein, lam: 1.0, grid: {quick: {lam: [
          0.01, 0.1, 1, 10]}, full: {lam: [0.001, 0.01, 0.1, 1, 10, 100, 1000]}, random: {lam: {low: 0.001, high: 1000,
          log: true}}}}}
"data=adbench": {data: {family: adbench, name: cardio, root: null, batch_size: 64, val_fraction: null, train_size: null, scaling: standard,
    grouped: false}}
"data=file": {data: {family: file, name: null, root: null, batch_size: 32, val_fraction: null, train_size: null, scaling: auto,
    path: null, test_path: null, label: null, kind: auto, drop: [], keep: [], categorical: [], missing: [], group: null,
    grouped: true, header: null, skip_rows: 0, separator: null, decimal: null, charset: utf-8-sig, sheet: null,
    match_case: false, merge: true, gaps: mask, lengths: pad, time: null, window: null, stride: 1, train_rows: null,
    pause: null, day_first: null}}
"data=images": {data: {family: images, name: cifar10, root: null, batch_size: 100, val_fraction: null, train_size: null, scaling: none,
    path: null, test_path: null, size: 32, grey: false, grouped: true}}
"data=mnist": {data: {family: mnist, name: full, root: null, batch_size: 100, val_fraction: null, train_size: null, scaling: none,
    generated: false, digit: null, test_size: null}}
"data=orbit": {data: {family: orbit, name: rotation, root: null, batch_size: 16, val_fraction: 0.25, train_size: 16, scaling: none,
    features: 32, extent: 0.5}}
"data=shapes": {data: {family: shapes, name: rect, root: null, batch_size: 100, val_fraction: null, train_size: null, scaling: none,
    generated: false, test_size: null}}
"data=skab": {data: {family: skab, name: valve1/0, root: null, batch_size: 32, val_fraction: null, train_size: null, scaling: standard,
    window: 10, stride: 1, pause: null, train_rows: 400}}
"data=splice": {data: {family: splice, name: donor, root: null, batch_size: 64, val_fraction: null, train_size: null, scaling: none,
    encoding: one_hot, grouped: true, path: null, test_path: null}}
"data=uci": {data: {family: uci, name: sonar, root: null, batch_size: 32, val_fraction: null, train_size: null, scaling: standard,
    grouped: true}}
"data=ucr": {data: {family: ucr, name: GunPoint, root: null, batch_size: 16, val_fraction: null, train_size: null, scaling: global,
    gaps: mask, lengths: pad}}
"net=conv": {net: {encoder: [], latent: 10, decoder: null, activation: relu, code_activation: false, output: linear, dropout: 0.0,
    tied: false, linear_path: false, project: 0, channels: [8, 16], kernel: 3}}
"net=layerwise": {net: {encoder: [], latent: 100, decoder: null, activation: sigmoid, code_activation: true, output: auto, dropout: 0.0,
    tied: true, linear_path: false, project: 0}}
"net=mlp": {net: {encoder: [128, 64], latent: 10, decoder: null, activation: relu, code_activation: false, output: linear,
    dropout: 0.0, tied: false, linear_path: false, project: 0}}
"net=shallow": {net: {encoder: [], latent: 128, decoder: null, activation: relu, code_activation: true, output: linear, dropout: 0.0,
    tied: false, linear_path: false, project: 0}}
"net=wide": {net: {encoder: [], latent: 128, decoder: [128], activation: relu, code_activation: true, output: linear, dropout: 0.0,
    tied: false, linear_path: false, project: 0}}
"task=anomaly": {metrics: [average_precision, f1, false_alarms], optimizer: {lr: 0.01, schedule: cosine}, trainer: {max_steps: 3000},
  data: {batch_size: 64, normal: 0}, net: {encoder: [], latent: 128, decoder: [128], code_activation: true}, task: anomaly,
  selection: pool, threshold: {false_alarms: 0.01, margin: 1.0}}
"task=anomaly data=adbench": {metrics: [average_precision, f1, false_alarms], optimizer: {lr: 0.01, schedule: cosine}, trainer: {max_steps: 3000},
  data: {family: adbench, name: cardio, batch_size: 64, val_fraction: 0.1, scaling: standard, grouped: false,
    normal: 0}, net: {encoder: [], latent: 128, decoder: [128], code_activation: true}, task: anomaly, selection: pool,
  threshold: {false_alarms: 0.01, margin: 1.0}}
"task=anomaly data=skab": {metrics: [average_precision, f1, false_alarms], optimizer: {lr: 0.01, schedule: cosine}, trainer: {max_steps: 1500},
  data: {family: skab, name: valve1/0, batch_size: 64, scaling: standard, window: 10, stride: 1, pause: null,
    train_rows: 400, normal: 0}, net: {encoder: [], latent: 128, decoder: [128], code_activation: true}, task: anomaly,
  selection: pool, threshold: {false_alarms: 0.01, margin: 1.5}}
"task=imputation": {optimizer: {lr: 0.01, schedule: cosine}, trainer: {max_steps: 4000}, data: {hidden: 0.2, run: 1}, net: {encoder: [],
    latent: 128, code_activation: true}, task: imputation, fill: {hide: 0.2, passes: 3}}
"task=imputation model=knn": {optimizer: {lr: 0.01, schedule: cosine}, trainer: {max_steps: 4000}, model: {name: knn, display_name: k-NN, _target_: aebench.methods.imputers.NearestRows,
    tasks: [anomaly, imputation], uses: [], k: 5, grid: {quick: {k: [2, 5, 10, 20]}, full: {k: [1, 2, 3, 5, 10,
          20, 40]}}}, data: {hidden: 0.2, run: 1}, net: {encoder: [], latent: 128, code_activation: true}, task: imputation,
  fill: {hide: 0.2, passes: 3}}
"preset=strong": {search: quick, refit: true, group_twins: true, optimizer: {lr: 0.003, schedule: cosine}, trainer: {max_steps: 6000},
  data: {batch_size: 32}, net: {linear_path: true, project: 8}}
"preset=strong model=orbit": {search: quick, refit: true, group_twins: true, optimizer: {lr: 0.003, schedule: cosine}, trainer: {max_steps: 6000},
  model: {name: orbit, display_name: Orbit AE, _target_: aebench.methods.orbit.Orbit, lam: 0.6, warps: learned,
    modes: 8, neighbours: 8, moves_in_finetuning: false, grid: {quick: {lam: [0.3, 0.6, 1.2, 2]}, full: {lam: [
          0.075, 0.15, 0.3, 0.45, 0.6, 1.2, 2]}, random: {lam: {low: 0.075, high: 2, log: true}}}}, data: {batch_size: 32},
  net: {linear_path: true, project: 8}}
"preset=strong task=classification": {search: quick, last_epoch: true, refit: true, group_twins: true, optimizer: {lr: 0.003, schedule: cosine}, trainer: {
    max_epochs: 100, max_steps: 3000}, data: {batch_size: 32}, net: {encoder: [], latent: 256, code_activation: true,
    tied: true}, task: classification, probe: false, pretrain: {epochs: 30, max_steps: 1000, optimizer: adam,
    lr: 0.003}}
"preset=strong task=classification model=orbit": {search: quick, last_epoch: true, refit: true, group_twins: true, optimizer: {lr: 0.003, schedule: cosine}, trainer: {
    max_epochs: 100, max_steps: 3000}, model: {name: orbit, display_name: Orbit AE, _target_: aebench.methods.orbit.Orbit,
    lam: 0.6, warps: learned, modes: 8, neighbours: 3, moves_in_finetuning: true, grid: {quick: {lam: [0.25, 0.5,
          1, 2]}, full: {lam: [0.075, 0.15, 0.3, 0.45, 0.6, 1.2, 2]}, random: {lam: {low: 0.075, high: 2, log: true}}}},
  data: {batch_size: 32}, net: {encoder: [], latent: 256, code_activation: true, tied: true}, task: classification,
  probe: false, pretrain: {epochs: 30, max_steps: 1000, optimizer: adam, lr: 0.003}}
"preset=strong task=classification data=mnist": {search: quick, last_epoch: true, refit: true, group_twins: true, optimizer: {lr: 0.003, schedule: cosine}, trainer: {
    max_epochs: 100, max_steps: 15000}, data: {family: mnist, name: full, batch_size: 100, scaling: none, generated: false,
    digit: null, test_size: null}, net: {encoder: [], latent: 800, code_activation: true, tied: true}, task: classification,
  probe: false, pretrain: {epochs: 30, max_steps: 1000, optimizer: adam, lr: 0.003}}
"preset=strong task=classification data=shapes net=conv": {search: quick, last_epoch: true, refit: true, group_twins: true, optimizer: {lr: 0.003, schedule: cosine}, trainer: {
    max_epochs: 100, max_steps: 12000}, data: {family: shapes, name: rect, batch_size: 32, scaling: none, generated: false,
    test_size: null}, net: {encoder: [], channels: [8, 16], kernel: 3}, task: classification, probe: false, pretrain: {
    epochs: 30, max_steps: 1000, optimizer: adam, lr: 0.003}}
