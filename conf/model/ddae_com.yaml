name: ddae_com
display_name: DDAE-COM
_target_: aebench.methods.ddae_com.Combined
lam: 1.0
noise: 0.3
corruption: gaussian     # gaussian, masking or salt_pepper
hidden_noise: null       # null: noise
hidden_corruption: null  # null: corruption
detach_target: false     # true keeps the gradient out of the target code
constraint: dae          # the input term: dae, cae or ksparse
contraction: 0.1         # the weight of the Jacobian, with constraint=cae
k: 0.5                   # the code units kept, with constraint=ksparse
grid:
  quick: {noise: [0.3, 1], lam: [0.3, 3]}
  full:
    noise: [0.1, 0.316, 0.5, 1]
    lam: [0.001, 0.01, 0.1, 1, 10, 100]
  random:
    noise: {low: 0.1, high: 1, log: true}
    lam: {low: 0.001, high: 100, log: true}
  anomaly:
    quick: {noise: [0.25, 0.7], lam: [0.03, 0.3]}
