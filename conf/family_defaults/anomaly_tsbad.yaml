# @package _global_
# The benchmark's protocol, and the budget that was chosen on the development files.
metric: vus_pr
metrics: [auroc, f1, false_alarms, events_caught, delay, false_events]

data:
  test_all: true
  val_fraction: 0.1

trainer:
  max_steps: 1000
