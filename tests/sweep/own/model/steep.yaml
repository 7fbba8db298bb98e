_target_: steep.Steep
