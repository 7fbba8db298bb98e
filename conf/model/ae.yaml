name: ae
display_name: AE
_target_: aebench.methods.ae.Plain
