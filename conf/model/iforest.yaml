name: iforest
display_name: Isolation forest
_target_: aebench.methods.outliers.IsolationForest
tasks: [anomaly]
uses: []   # of the settings that networks have
trees: 100
