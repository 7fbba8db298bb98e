name: mlp
display_name: MLP
_target_: aebench.methods.ae.Plain
tasks: [classification]
uses: [net, optimizer, probe, patience, last_epoch, trainer, data.batch_size]   # of the settings that networks have
