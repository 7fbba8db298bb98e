_target_: plant.peak_error
