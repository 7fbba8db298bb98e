name: mlp
display_name: MLP
_target_: aebench.methods.ae.Plain
tasks: [classification]
uses: [net, optimizer, probe, patience, trainer, data.batch_size]   # of the settings that networks have
