name: dae
display_name: DAE
_target_: aebench.methods.dae.Denoising
noise: 0.3            # a standard deviation, or the fraction of features that is hit
corruption: gaussian  # gaussian, masking or salt_pepper
grid:
  quick: {noise: [0.1, 0.3, 0.6, 1]}
  full: {noise: [0.0316, 0.1, 0.2, 0.316, 0.5, 0.7, 1]}
  random: {noise: {low: 0.0316, high: 1, log: true}}
  anomaly:
    quick: {noise: [0.1, 0.25, 0.5, 1]}
