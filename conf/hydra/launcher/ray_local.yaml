# A Ray cluster on this machine, with one core a stack. On GPUs add +hydra.launcher.ray.remote.num_gpus=1.
defaults:
  - ray

ray:
  init:
    include_dashboard: false
    log_to_driver: false
  remote:
    num_cpus: 1
