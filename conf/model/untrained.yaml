# The network at its starting weights. A study that judges the features of net=temporal always has it.
name: untrained
display_name: Untrained
_target_: aebench.methods.ae.Plain
tasks: [reconstruction, classification]
uses: [net]   # of the settings that networks have
