"""Writes the data root of `experiment=smoke`: small made-up files in the published formats."""

import gzip
import io
import struct
import sys
import tarfile
from pathlib import Path

import numpy as np


def write_all(root):
    random = np.random.default_rng(0)

    def write(name, content):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def lines(rows):
        return "".join(",".join(map(str, row)) + "\n" for row in rows)

    def pictures(labels, *shape):
        brightness = 20 * labels.reshape(-1, *[1] * len(shape))
        return (random.integers(60, size=(len(labels), *shape)) + brightness).astype(np.uint8)

    labels = np.arange(120) % 2
    table = [[*(random.normal(size=4) + 2 * label).round(4), label] for label in labels]
    write("uci/banknote/data_banknote_authentication.txt", lines(table))
    write("table.csv", lines([["a", "b", "c", "d", "kind"], *table]))
    (root / "adbench").mkdir(exist_ok=True)
    np.savez(root / "adbench/45_wine.npz", X=np.array(table)[:, :4], y=labels)
    log = [
        [f"2020-01-01 00:{i // 60:02}:{i % 60:02}", *np.sin([i, i / 3]), int(i > 450), 0] for i in range(480)
    ]
    write("skab/valve1/0.csv", lines([["datetime", "a", "b", "anomaly", "changepoint"], *log]))
    wave = [[np.sin(i / 3) + (i > 700), int(i > 700)] for i in range(720)]
    write("tsbad/TSB-AD-U/009_NAB_id_9_Traffic_tr_500_1st_438.csv", lines([["Data", "Label"], *wave]))
    write("logs/ETTh1.csv", lines([["date", "HUFL", "OT"], *(row[:3] for row in log[:260])]))

    motifs = {"EI": "GGT", "IE": "AGG", "N": "CCC"}
    windows = [
        [label, f"GENE-{i}", motifs[label].join("".join(random.choice(list("ACGT"), n)) for n in (28, 29))]
        for i, label in enumerate(list(motifs) * 30)
    ]
    write("splice/uci/splice.data", lines(windows))

    for part, rows in (("train", 240), ("t10k", 50)):
        digits = (np.arange(rows) % 10).astype(np.uint8)
        for name, array in (("images-idx3", pictures(digits, 28, 28)), ("labels-idx1", digits)):
            header = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
            write(f"mnist/{part}-{name}-ubyte.gz", gzip.compress(header + array.tobytes()))

    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name in [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]:
            classes = (np.arange(20) % 10).astype(np.uint8)
            content = np.column_stack([classes, pictures(classes, 3072)]).tobytes()
            entry = tarfile.TarInfo(f"cifar-10-batches-bin/{name}.bin")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    write("cifar10/cifar-10-binary.tar.gz", packed.getvalue())


if __name__ == "__main__":
    write_all(Path(sys.argv[1]))
