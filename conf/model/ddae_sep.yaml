name: ddae_sep
display_name: DDAE-SEP
_target_: aebench.methods.ddae_sep.Separate
noise: 0.3
corruption: gaussian     # gaussian, masking or salt_pepper
hidden_noise: null       # null: noise
hidden_corruption: null  # null: corruption
detach_target: false     # true keeps the gradient out of the target code
constraint: dae          # the input term: dae, cae or ksparse
contraction: 0.1         # the weight of the Jacobian, with constraint=cae
k: 0.5                   # the code units kept, with constraint=ksparse
grid:
  quick: {noise: [0.1, 0.3, 0.6, 1]}
  full:
    noise: [0.0316, 0.1, 0.2, 0.316, 0.5, 0.7, 1]
    hidden_noise: [0.1, 0.316, 1]
  random:
    noise: {low: 0.0316, high: 1, log: true}
    hidden_noise: {low: 0.1, high: 1, log: true}
  anomaly:
    quick: {noise: [0.1, 0.25, 0.5, 1]}
