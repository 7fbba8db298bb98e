name: iterative
display_name: Iterative
_target_: aebench.methods.imputers.Iterative
tasks: [imputation]
uses: []   # of the settings that networks have
rounds: 10
grid:
  quick: {rounds: [1, 2, 4, 10]}
  full: {rounds: [1, 2, 3, 4, 6, 10, 20]}
