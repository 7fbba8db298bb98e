# @package _global_
net: {linear_path: true, project: 8}
