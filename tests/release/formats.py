"""The made-up rows of `user/train.csv`, saved in every format that version 0.1.0 reads."""

import numpy as np
import pandas as pd
from PIL import Image

TS_HEADER = "@problemName rows\n@timeStamps false\n@univariate true\n@classLabel true early late\n@data\n"


def write_formats(folder):
    table = pd.read_csv(folder / "train.csv")
    x, labels = table.drop(columns="kind").to_numpy(), table.kind.to_numpy(str)

    table.to_csv(folder / "tabs.tsv", sep="\t", index=False)
    table.to_csv(folder / "spaces.txt", sep=" ", index=False)
    table.to_csv(folder / "packed.csv.gz", index=False)
    table.to_csv(folder / "bare.data", header=False, index=False)
    table.to_excel(folder / "book.xlsx", sheet_name="Rows", index=False)
    table.to_parquet(folder / "columns.parquet")
    european = "Mesures de l'été\n" + table.to_csv(sep=";", decimal=",", index=False)
    (folder / "european.csv").write_text(european, encoding="cp1252")
    table.assign(
        id=range(len(table)),
        a=table.a.mask(table.index == 3),
        b=table.b.mask(table.index == 5, -999),
        colour=np.resize(["red", "blue", "Red", "green", "blue"], len(table)),
        smoker=np.where(table.c > 6, "yes", "no"),
        grade=table.d.round().astype(int),
        site=np.resize(list("pqrstuvwxy"), len(table)),
    ).to_csv(folder / "mixed.csv", index=False)

    np.save(folder / "rows.npy", x)
    np.save(folder / "channels.npy", x.reshape(-1, 2, 4))
    np.savez(folder / "arrays.npz", x=x[:30], y=labels[:30], x_test=x[30:], y_test=labels[30:])
    ragged = [[row[0], "?" if i == 2 else row[1], *row[2 : 8 - i % 3]] for i, row in enumerate(x)]
    for name, rows in (("series", x), ("ragged", ragged)):
        lines = [f"{','.join(map(str, row))}:{label}\n" for row, label in zip(rows, labels, strict=True)]
        (folder / f"{name}.ts").write_text(TS_HEADER + "".join(lines))

    hundredths = (100 * x).round().astype(int)
    with open(folder / "letters.fasta", "w") as fasta:
        for i, (row, label) in enumerate(zip(hundredths, labels, strict=True)):
            print(f">row{i} label={label}", "".join("ACGT"[n % 4] for n in row), sep="\n", file=fasta)
            (folder / "pictures" / label).mkdir(parents=True, exist_ok=True)
            pixels = np.multiply.outer(np.outer(row, row), [1, 2, 3]) % 256
            Image.fromarray(pixels.astype(np.uint8)).save(folder / "pictures" / label / f"{i}.png")
