"""One LightningModule per regularizer."""
