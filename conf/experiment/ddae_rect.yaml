# @package _global_
# Does double denoising gain from depth, width or longer training?
# On the original rect.
#
# Yu et al.'s Fig. 5 on the original rect: width, depth and epochs of pre-training, each varied from one
# layer of 100 units and 100 epochs.
defaults:
  - override /task: classification
  - override /data: shapes

search: quick
patience: null
data: {batch_size: 50}
pretrain: {epochs: 100}
optimizer: {lr: 0.003, schedule: cosine}
trainer: {max_epochs: 60}

blocks:
  - [&methods "model=dae,ddae_com,ddae_sep", &seeds seed=range(5), "net.latent=25,100,400"]
  - [*methods, *seeds, "net.encoder=[100],[100,100]"]
  - [*methods, *seeds, "pretrain.epochs=5,20"]
