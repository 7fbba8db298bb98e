name: majority
display_name: Majority
_target_: aebench.methods.references.Majority
tasks: [classification]
uses: []   # of the settings that networks have
