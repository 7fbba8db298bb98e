name: dtw
display_name: 1-NN DTW
_target_: aebench.methods.series.DTW
tasks: [classification]
uses: []   # of the settings that networks have
window: 1.0   # the most that time may be warped, as a share of the length; 0 is the Euclidean distance
grid:
  quick: {window: [0, 0.03, 0.1, 1]}
  full: {window: [0, 0.01, 0.03, 0.05, 0.1, 0.2, 1]}
  random: {window: {low: 0.01, high: 1, log: true}}
