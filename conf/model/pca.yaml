name: pca
display_name: PCA
_target_: aebench.methods.references.PCA
tasks: [reconstruction, anomaly]
uses: [net.latent]   # of the settings that networks have
