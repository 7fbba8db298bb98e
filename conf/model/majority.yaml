name: majority
display_name: Majority
_target_: aebench.methods.baselines.Majority
tasks: [classification]
uses: []   # of the settings that networks have
