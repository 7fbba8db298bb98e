name: lof
display_name: LOF
_target_: aebench.methods.outliers.LocalOutlierFactor
tasks: [anomaly]
uses: []     # of the settings that networks have
k: 20
rows: 10000  # most training rows that it sees, evenly spread
