name: svm
display_name: SVM
_target_: aebench.methods.references.SVM
tasks: [classification]
uses: []   # of the settings that networks have
C: 1.0
gamma: 1.0   # as a multiple of 1 / (features x variance)
grid:
  quick: {C: [1, 10], gamma: [0.3, 1]}
  full:
    C: [1, 10, 100]
    gamma: [0.1, 0.3, 0.6, 1, 1.5, 2, 2.5, 3, 4, 6]
  random:
    C: {low: 1, high: 100, log: true}
    gamma: {low: 0.1, high: 6, log: true}
