name: mean
display_name: Mean
_target_: aebench.methods.references.Mean
tasks: [reconstruction, imputation]
uses: []   # of the settings that networks have
