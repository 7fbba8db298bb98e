# Every default as it is.
