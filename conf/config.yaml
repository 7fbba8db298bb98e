defaults:
  - _self_
  - model: ae
  - data: ucr
  - net: mlp
  - task: reconstruction
  - optional family_defaults: ${task}_${data}
  - optional method_defaults: ${task}_${model}
  - optional net_defaults: ${task}_${net}
  - preset: none
  - optional preset/task: ${preset}_${task}
  - optional preset/net: ${preset}_${task}_${net}
  - optional preset/data: ${preset}_${task}_${data}
  - optional preset/net_on_data: ${preset}_${task}_${net}_${data}
  - optional preset/model: ${preset}_${task}_${model}
  - optional preset/model_on_net: ${preset}_${task}_${net}_${model}
  - experiment: null
  - override hydra/sweeper: stacks
  - override hydra/help: aebench
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

search: none        # none, quick or full expands the grid in each method's own file; random draws from its ranges
budget: 12          # settings that search=random tries for each method
metric: null        # what is selected on and ranked by; null: the task's own
metrics: []         # further ones to record, such as [mae,knn]
tune: []            # further keys to choose on validation rows, such as [net.latent]
ablate: []          # keys whose values each get a row and are compared, such as [model.lam,model.noise]
seed: 0             # draws the weights, batches, noise, validation rows and folds
folds: null         # null: the data's own split
fold: null          # null: every fold
patience: null      # epochs without a validation gain before a member stops; null: train them all
last_epoch: false   # keep the last epoch, so that validation rows choose only the setting
refit: false        # train the chosen setting again on training plus validation rows
group_twins: false  # keep near-copies of a row on one side of every split that is drawn
track_test: false   # also record the test error at every epoch

init_from: null     # a study, whose chosen network every trial starts from
init_data: null     # which of that study's data sets, if it has several
init_method: null   # which of its methods; null: the best on validation rows; same: each trial's own

optimizer:
  name: adam        # adam, adamw or sgd
  lr: 0.001         # the learning rate
  momentum: 0.9     # SGD's momentum, or Adam's first beta
  weight_decay: 0.01  # AdamW's
  schedule: constant  # or cosine, which falls to zero over each phase
  warmup: 0         # the share of each phase's steps over which the rate rises from zero
  clip: null        # the largest norm of a trial's gradient; null: no limit

trainer:            # Lightning's own arguments
  max_epochs: 125   # of training, or of fine-tuning
  max_steps: null   # a budget in steps, in place of epochs
  accelerator: auto  # auto, cpu or gpu
  devices: auto     # or a count or a list of GPUs
  precision: 32-true  # or 64-true; 32 and 64 mean the same

engine: auto        # eager, replay, or auto: replay each step where that is faster

stack:
  max_size: null    # most trials trained together; null: as many as cache or GPU memory hold
  workers: auto     # processes under the basic launcher; auto: up to four a GPU, or else one a core
  checkpoint_seconds: 30  # between a stack's checkpoints

wandb:
  mode: offline     # offline, online or disabled
  project: aebench  # where the runs go
  entity: null      # a W&B user or team

name: default       # of the study, in place of an experiment's
output_dir: null    # null: multirun_outputs/<experiment or name>
weights: chosen     # whose weights are kept: chosen, all or none
preview: true       # keep a few test rows and codes in the records, for the report's figures
reuse: []           # other studies, whose finished trials are copied instead of trained
retrain: false      # train again the trials whose method's code has changed; all: every trial
dry_run: false      # print the plan, and train nothing
report: false       # write the page, the tables and the figures at the end, as aebench-report does
max_trials: 50000   # a larger sweep is refused
blocks: []          # an experiment's lists of overrides

hydra:
  job:
    name: aebench
    chdir: false
  output_subdir: null
  sweep:
    dir: ${output_dir}/work/launcher
