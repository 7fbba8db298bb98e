name: lie1
display_name: Lie 1st
_target_: aebench.methods.lie1.FirstOrder
lam: 1.0
step: 0.1             # to the neighbouring code, as a share of the codes' spread
generators: low_rank  # low_rank, dense, structured or none (the control)
count: null           # of generators; null: the code size, but at most 16
rank: 4               # of each low_rank generator
scale_free: true      # divide by the size of T'; false is the paper's form
update: gradient      # or closed_form, for dense generators and net.latent=1
grid:
  quick: {lam: [0.1, 1, 10, 100]}
  full: {lam: [0.001, 0.01, 0.1, 1, 10, 100, 1000]}
  random: {lam: {low: 0.001, high: 1000, log: true}}
