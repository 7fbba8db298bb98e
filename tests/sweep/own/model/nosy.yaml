_target_: nosy.Nosy
