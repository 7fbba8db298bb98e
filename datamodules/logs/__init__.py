"""Tables whose rows follow each other in time: their times, their order and their windows."""
