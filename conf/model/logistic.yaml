name: logistic
display_name: Logistic
_target_: aebench.methods.references.Logistic
tasks: [classification]
uses: []   # of the settings that networks have
C: 1.0
grid:
  quick: {C: [0.01, 0.1, 1, 10]}
  full: {C: [0.001, 0.01, 0.1, 1, 10, 100, 1000]}
  random: {C: {low: 0.001, high: 1000, log: true}}
