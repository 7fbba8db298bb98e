name: minirocket
display_name: MiniRocket
_target_: aebench.methods.series.MiniRocket
tasks: [classification]
uses: []   # of the settings that networks have
kernels: 10000
