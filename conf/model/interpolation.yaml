name: interpolation
display_name: Interpolation
_target_: aebench.methods.imputers.Interpolation
tasks: [imputation]
uses: []   # of the settings that networks have
