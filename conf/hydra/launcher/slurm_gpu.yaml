# One GPU a stack. Add hydra.launcher.partition=NAME and trainer.accelerator=gpu.
defaults:
  - submitit_slurm

gpus_per_node: 1
cpus_per_task: 2
mem_gb: 16
timeout_min: 120
max_num_timeout: 5   # a requeued stack goes on from its checkpoint
array_parallelism: 16
