name: hooked
_target_: hooked.Hooked
lam: 0.1
