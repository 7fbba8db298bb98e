# @package _global_
# Train on normal rows, and score how unusual each test row is. See docs/guides/watch-a-log.md.
defaults:
  - override /net: wide

task: anomaly
selection: pool       # pool: the last epoch, and all settings as one detector; labels: choose on validation anomalies
metrics: [average_precision, f1, false_alarms]

data:
  normal: 0           # the label of normal rows, or a list of them; every other is an anomaly
  batch_size: 64
  test_all: false     # a log's first rows train whatever their labels, and every row is tested, as in TSB-AD

threshold:
  false_alarms: 0.01  # the share of normal rows that may be flagged
  margin: 1.0         # multiplies the threshold, for normal rows that drift
  checks: [range, frozen, no_data]  # a log's further reasons for an alarm

optimizer:
  lr: 0.01
  schedule: cosine

trainer:
  max_steps: 3000
