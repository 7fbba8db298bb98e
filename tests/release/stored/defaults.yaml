# What each choice put into the config of version 0.1.0.
"": {search: none, tune: [], seed: 0, folds: null, fold: null, patience: null, refit: false, track_test: false,
  optimizer: {name: adam, lr: 0.001, momentum: 0.9, schedule: constant}, trainer: {max_epochs: 125, accelerator: auto,
    devices: auto, precision: 32-true}, stack: {max_size: null, workers: auto, checkpoint_seconds: 30}, wandb: {
    mode: offline, project: aebench, entity: null}, name: default, output_dir: null, weights: chosen, reuse: [],
  retrain: false, dry_run: false, max_trials: 50000, blocks: [], task: reconstruction}
"model=ae": {model: {name: ae, _target_: aebench.methods.ae.Plain}}
"model=ae_wd": {model: {name: ae_wd, _target_: aebench.methods.ae_wd.WeightDecay, lam: 0.01, grid: {quick: {lam: [0.001, 0.01,
          0.1, 1]}, full: {lam: [1.0e-05, 0.0001, 0.001, 0.01, 0.1, 1, 10]}}}}
"model=cae": {model: {name: cae, _target_: aebench.methods.cae.Contractive, lam: 0.1, grid: {quick: {lam: [0.01, 0.1, 1,
          10]}, full: {lam: [0.001, 0.01, 0.1, 1, 10, 100, 1000]}}}}
"model=cae_h": {model: {name: cae_h, _target_: aebench.methods.cae_h.HigherOrderContractive, lam: 0.1, noise: 0.1, gamma: null,
    draws: 2, grid: {quick: {lam: [0.01, 0.1, 1, 10]}, full: {lam: [0.001, 0.01, 0.1, 1, 10, 100, 1000], noise: [
          0.0316, 0.1, 0.316, 1]}}}}
"model=dae": {model: {name: dae, _target_: aebench.methods.dae.Denoising, noise: 0.3, corruption: gaussian, grid: {quick: {
        noise: [0.1, 0.3, 0.6, 1]}, full: {noise: [0.0316, 0.1, 0.2, 0.316, 0.5, 0.7, 1]}}}}
"model=ddae_com": {model: {name: ddae_com, _target_: aebench.methods.ddae_com.Combined, lam: 1.0, noise: 0.3, corruption: gaussian,
    hidden_noise: null, hidden_corruption: null, detach_target: false, constraint: dae, contraction: 0.1, k: 0.5,
    grid: {quick: {noise: [0.3, 1], lam: [0.3, 3]}, full: {noise: [0.1, 0.316, 0.5, 1], lam: [0.001, 0.01, 0.1,
          1, 10, 100]}}}}
"model=ddae_sep": {model: {name: ddae_sep, _target_: aebench.methods.ddae_sep.Separate, noise: 0.3, corruption: gaussian, hidden_noise: null,
    hidden_corruption: null, detach_target: false, constraint: dae, contraction: 0.1, k: 0.5, grid: {quick: {
        noise: [0.1, 0.3, 0.6, 1]}, full: {noise: [0.0316, 0.1, 0.2, 0.316, 0.5, 0.7, 1], hidden_noise: [0.1,
          0.316, 1]}}}}
"model=geometric": {model: {name: geometric, _target_: aebench.methods.geometric.Geometric, lam: 0.1, grid: {quick: {lam: [0.01,
          0.1, 1, 10]}, full: {lam: [0.001, 0.01, 0.1, 1, 10, 100, 1000]}}}}
"model=isometric": {model: {name: isometric, _target_: aebench.methods.isometric.Isometric, lam: 10.0, grid: {quick: {lam: [0.1,
          1, 10, 100]}, full: {lam: [0.001, 0.01, 0.1, 1, 10, 100, 1000]}}}}
"model=ksparse": {model: {name: ksparse, _target_: aebench.methods.ksparse.KSparse, k: 0.5, grid: {quick: {k: [0.1, 0.25, 0.5,
          0.8]}, full: {k: [0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9]}}}}
"model=lie1": {model: {name: lie1, _target_: aebench.methods.lie1.FirstOrder, lam: 1.0, step: 0.1, generators: low_rank, count: null,
    rank: 4, scale_free: true, update: gradient, grid: {quick: {lam: [0.1, 1, 10, 100]}, full: {lam: [0.001,
          0.01, 0.1, 1, 10, 100, 1000]}}}}
"model=lie2": {model: {name: lie2, _target_: aebench.methods.lie2.SecondOrder, lam: 10.0, generators: low_rank, count: null,
    rank: 4, scale_free: false, update: gradient, grid: {quick: {lam: [1, 10, 100, 1000]}, full: {lam: [0.001,
          0.01, 0.1, 1, 10, 100, 1000]}}}}
"model=logistic": {model: {name: logistic, _target_: aebench.methods.references.Logistic, tasks: [classification], uses: [], C: 1.0,
    grid: {quick: {C: [0.01, 0.1, 1, 10]}, full: {C: [0.001, 0.01, 0.1, 1, 10, 100, 1000]}}}}
"model=majority": {model: {name: majority, _target_: aebench.methods.references.Majority, tasks: [classification], uses: []}}
"model=mean": {model: {name: mean, _target_: aebench.methods.references.Mean, tasks: [reconstruction], uses: []}}
"model=mlp": {model: {name: mlp, _target_: aebench.methods.ae.Plain, tasks: [classification], uses: [net, optimizer, probe,
      patience, trainer, data.batch_size]}}
"model=orbit": {model: {name: orbit, _target_: aebench.methods.orbit.Orbit, lam: 0.6, warps: learned, modes: 8, neighbours: 3,
    grid: {quick: {lam: [0.15, 0.3, 0.6, 1.2]}, full: {lam: [0.075, 0.15, 0.3, 0.45, 0.6, 1.2, 2]}}}}
"model=pca": {model: {name: pca, _target_: aebench.methods.references.PCA, tasks: [reconstruction], uses: [net.latent]}}
"model=svm": {model: {name: svm, _target_: aebench.methods.references.SVM, tasks: [classification], uses: [], C: 1.0, gamma: 1.0,
    grid: {quick: {C: [1, 10], gamma: [0.3, 1]}, full: {C: [1, 10, 100], gamma: [0.1, 0.3, 0.6, 1, 1.5, 2, 2.5,
          3, 4, 6]}}}}
"data=file": {data: {family: file, name: null, root: null, batch_size: 32, val_fraction: null, train_size: null, scaling: auto,
    path: null, test_path: null, label: null, kind: auto, drop: [], categorical: [], missing: [], group: null,
    grouped: true, header: null, skip_rows: 0, separator: null, decimal: null, charset: utf-8-sig, sheet: null,
    match_case: false, gaps: mask, lengths: pad}}
"data=images": {data: {family: images, name: cifar10, root: null, batch_size: 100, val_fraction: null, train_size: null, scaling: none,
    path: null, test_path: null, size: 32, grey: false}}
"data=mnist": {data: {family: mnist, name: full, root: null, batch_size: 100, val_fraction: null, train_size: null, scaling: none,
    generated: false, digit: null, test_size: null}}
"data=orbit": {data: {family: orbit, name: rotation, root: null, batch_size: 16, val_fraction: 0.25, train_size: 16, scaling: none,
    features: 32, extent: 0.5}}
"data=shapes": {data: {family: shapes, name: rect, root: null, batch_size: 100, val_fraction: null, train_size: null, scaling: none,
    generated: false, test_size: null}}
"data=splice": {data: {family: splice, name: donor, root: null, batch_size: 64, val_fraction: null, train_size: null, scaling: none,
    encoding: one_hot, grouped: true, path: null, test_path: null}}
"data=uci": {data: {family: uci, name: sonar, root: null, batch_size: 32, val_fraction: null, train_size: null, scaling: standard,
    grouped: true}}
"data=ucr": {data: {family: ucr, name: GunPoint, root: null, batch_size: 16, val_fraction: null, train_size: null, scaling: global,
    gaps: mask, lengths: pad}}
"net=conv": {net: {encoder: [], latent: 10, decoder: null, activation: relu, code_activation: false, output: linear, tied: false,
    linear_path: false, channels: [8, 16], kernel: 3}}
"net=layerwise": {net: {encoder: [], latent: 100, decoder: null, activation: sigmoid, code_activation: true, output: auto, tied: true,
    linear_path: false}}
"net=mlp": {net: {encoder: [128, 64], latent: 10, decoder: null, activation: relu, code_activation: false, output: linear,
    tied: false, linear_path: false}}
"task=classification": {patience: 20, optimizer: {name: adam, lr: 0.01, momentum: 0.9, schedule: constant}, trainer: {max_epochs: 100,
    accelerator: auto, devices: auto, precision: 32-true}, net: {encoder: [], latent: 100, decoder: null, activation: sigmoid,
    code_activation: true, output: auto, tied: true, linear_path: false}, task: classification, probe: false,
  pretrain: {epochs: 30, optimizer: adam, lr: 0.01}}
"task=classification data=uci": {patience: 20, optimizer: {name: adam, lr: 0.01, momentum: 0.9, schedule: constant}, trainer: {max_epochs: 100,
    accelerator: auto, devices: auto, precision: 32-true}, net: {encoder: [], latent: 100, decoder: null, activation: sigmoid,
    code_activation: true, output: auto, tied: true, linear_path: false}, task: classification, probe: false,
  pretrain: {epochs: 60, optimizer: adam, lr: 0.05}}
