# @package _global_
task: forecasting
horizon: 4
