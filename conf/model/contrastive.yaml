name: contrastive
display_name: Contrastive
_target_: aebench.methods.contrastive.Contrastive
temperature: 0.2
warp: 0.1    # the deviation of a view's shift and stretch, as a share of half its length, and of its gain and offset
noise: 0.1   # the standard deviation of the noise on a view
grid:
  quick: {warp: [0.05, 0.15], noise: [0.1, 0.4]}
  full: {warp: [0.02, 0.05, 0.15], noise: [0.1, 0.4], temperature: [0.1, 0.5]}
  random: {warp: {low: 0.02, high: 0.3, log: true}, noise: {low: 0.03, high: 1, log: true}, temperature: {low: 0.05, high: 1, log: true}}
