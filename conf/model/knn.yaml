name: knn
display_name: k-NN
_target_: aebench.methods.neighbours.Neighbours
tasks: [anomaly, imputation]
uses: []   # of the settings that networks have
k: 5
