# @package _global_
# Can a convolutional network fill the gaps of a log better than a straight line?
# Single cells and runs of 12, in ETTh2 and a log of air quality.
#
# The second log is UCI's Air Quality (De Vito et al., 2008), saved as logs/air_quality.csv.gz in the data folder.
defaults:
  - override /task: imputation
  - override /net: temporal
  - override /preset: strong

metric: nmae
data: {hidden: 0.1, overlap: false}
preview: false
weights: none

blocks:
  - [&methods "model=interpolation,ae", &runs "data.run=1,12", &seeds "seed=range(3)", data=ett, data.name=ETTh2]
  - - *methods
    - *runs
    - *seeds
    - data=file
    - "data.path=${oc.env:AEBENCH_DATA}/logs/air_quality.csv.gz"
    - data.time=Time
    - data.missing=[-200]
    - data.window=48
