name: ae
_target_: aebench.methods.ae.Plain
