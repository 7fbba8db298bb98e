# @package _global_
# The best recipe known for each task, the same for every method. The folders beside this file hold its keys.
search: quick
