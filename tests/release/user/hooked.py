"""A user's method in which every hook and helper of docs/own-method.md affects the result."""

import torch

from aebench import CPAAutoencoder, PerMember


class Hooked(CPAAutoencoder):
    def __init__(self, net, lam: PerMember):
        super().__init__(net)
        self.lam = self.per_member(lam, "lam")
        self.anchor = torch.nn.Parameter(self.random.initial("anchor", (1, net.latent), 0.5))
        self.spread = torch.ones(len(lam), 1, net.features)
        self.share = 0.0

    def prepare(self, rows):
        (self.spread,) = rows.fit(lambda x, shift, scale: (x.std(0, keepdim=True),))

    def on_train_epoch_start(self):
        self.share = 1 - self.progress

    def corrupt(self, x):
        noise = self.random.normal("noise", x.shape[1:]) * self.random.uniform("size", x.shape[1:])
        return x + self.share * self.spread * noise / self.net.shape[-1]

    def penalty(self, x):
        codes = self.net.encode(x)
        encoder, decoder = self.encoder_slope(x), self.decoder_slope(codes)
        a, b = self.affine_map(x)
        regions = self.region_code(x)
        shares_a_region = (regions == regions.roll(1, 1)).all(-1)
        return self.lam * (
            encoder.norm2()
            + encoder.gram().square().sum((-2, -1))
            + (encoder.matrix() * decoder.matrix()).square().sum((-2, -1))
            + (decoder - self.decoder_slope(self.between(codes))).norm2()
            + a.square().sum((-2, -1))
            + shares_a_region * b.square().sum(-1)
        )

    def loss(self, x):
        return super().loss(x) + self.net.decode(self.anchor).square().mean(-1)

    def objectives(self):
        return [*super().objectives(), lambda batch: self.net.loss(self.net.encode(batch.x), batch.x)]
