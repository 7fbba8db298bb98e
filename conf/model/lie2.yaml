name: lie2
display_name: Lie 2nd
_target_: aebench.methods.lie2.SecondOrder
lam: 10.0
generators: low_rank  # low_rank, dense, structured or none (the control)
count: null           # of generators; null: the code size, but at most 16
rank: 4               # of each low_rank generator
scale_free: false     # the paper's form; true divides by the size of T'
update: gradient      # or closed_form, for dense generators and net.latent=1
grid:
  quick: {lam: [1, 10, 100, 1000]}
  full: {lam: [0.001, 0.01, 0.1, 1, 10, 100, 1000]}
  random: {lam: {low: 0.001, high: 1000, log: true}}
