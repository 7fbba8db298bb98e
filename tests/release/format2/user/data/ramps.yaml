_target_: plant.ramps
name: ramps
batch_size: 8
rows: 30
