"""A random table gives the same counts however it is saved, or else an error.

Set EXACTLOO_TRIALS to run many more cases than the usual few.
"""

import gzip
import io
import os
import random
from collections import Counter

import pandas as pd
import pytest

from exactloo import ExactlooError, Sample

TRIALS = int(os.environ.get("EXACTLOO_TRIALS", "40"))

POINTS = [
    (1, 2, 10, 11),
    (0.5, 1.5, 2.25, 3),
    ("a b", "c, d", "é", "(0, 5]"),
    ("low", "medium", "high", "x;y|z"),
    ("120/80", "150/100", '5" disk', "# 1"),
]
LABELS = [(0, 1, 2), (-1, 0, 1), ("no", "yes"), ("ham", "spam", "toast"), (False, True)]


def random_rows(chooser):
    """Examples in which the first point has every label, and no count is 0 or 1."""
    points = chooser.choice(POINTS)[: chooser.randint(2, 4)]
    labels = chooser.choice(LABELS)[: chooser.randint(2, 3)]
    rows = []
    for point in points:
        for label in labels:
            rows += [(point, label)] * chooser.randint(2, 9)
    chooser.shuffle(rows)
    return pd.DataFrame(rows, columns=["x", "y"])


def counts_of(sample):
    """By the names' text, since a table's true and false are words."""
    return Counter(
        {
            (spelt(point), spelt(label)): count
            for point, row in zip(sample.points, sample.counts, strict=True)
            for label, count in zip(sample.labels, row, strict=True)
        }
    )


def spelt(name):
    return str(name).lower().removesuffix(".0")


def true_counts(data):
    return Counter((spelt(x), spelt(y)) for x, y in zip(data.x, data.y, strict=True))


def long(data, heading):
    return data.groupby(["x", "y"]).size().rename(heading)


def numbered(frame, heading):
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name=heading))


RAW = {"label": "y"}
# name: (the frame, whether its index is saved, the arguments that it needs)
LAYOUTS = {
    "raw": (lambda data: data, False, RAW),
    "raw with pandas' index": (lambda data: data, True, RAW),
    "raw with ids": (lambda data: numbered(data[["y", "x"]], "id"), True, RAW),
    "value_counts": (lambda data: data.value_counts().to_frame(), True, {}),
    "size": (lambda data: long(data, "size").reset_index(), True, {}),
    "unnamed size": (lambda data: long(data, 0).to_frame(), True, {}),
    "dplyr": (lambda data: long(data, "n").reset_index(), False, {}),
    "Rdatasets": (
        lambda data: numbered(long(data, "Freq").reset_index(), "rownames"),
        True,
        {},
    ),
    "any heading": (
        lambda data: long(data, "cases").to_frame(),
        True,
        {"count": "cases"},
    ),
    "crosstab": (lambda data: pd.crosstab(data.x, data.y), True, {}),
    "margins": (lambda data: pd.crosstab(data.x, data.y, margins=True), True, {}),
    "R's table": (
        lambda data: pd.crosstab(data.x, data.y).rename_axis(None),
        True,
        {"wide": True},
    ),
}


def random_file(chooser, frame, index):
    """The frame's bytes, with a random separator, decoration and encoding."""
    if chooser.random() < 0.15:
        book = io.BytesIO()
        corner = {"startrow": chooser.randint(0, 2), "startcol": chooser.randint(0, 2)}
        frame.to_excel(book, index=index, engine="xlsxwriter", **corner)
        return book.getvalue()
    separator = chooser.choice(",;\t|")
    decimal = chooser.choice(".,") if separator in ";\t" else "."
    text = frame.to_csv(
        index=index, sep=separator, decimal=decimal, quoting=chooser.choice([0, 1])
    )
    header, *rows = text.splitlines()
    if chooser.random() < 0.3 and "All" not in header:
        header = (
            header.replace("Freq", "FREQ").replace("count", "Count").replace("id", "ID")
        )
    for _ in range(chooser.randint(0, 2)):
        rows.insert(
            chooser.randint(0, len(rows)), chooser.choice(["", separator * 2, " "])
        )
    title = chooser.choice(
        [[], ["Table 1"], ["Results, by ward", ""], ["# saved today"]]
    )
    text = chooser.choice(["\n", "\r\n", "\r"]).join([*title, header, *rows, ""])
    content = text.encode(chooser.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(content) if chooser.random() < 0.1 else content


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_and_spelling(saved, layout):
    make, index, arguments = LAYOUTS[layout]
    for seed in range(TRIALS):
        chooser = random.Random(f"{layout} {seed}")
        data = random_rows(chooser)
        frame = make(data)
        if layout == "crosstab" and any(frame.nunique() == 2) and len(frame) == 4:
            arguments = {"wide": True}  # Two values in four rows may be labels.
        content = random_file(chooser, frame, index)
        for source in saved(content), frame:
            sample = Sample.read(source, **arguments)
            assert counts_of(sample) == true_counts(data), (seed, content)
        arguments = LAYOUTS[layout][2]


def with_column(heading, cell):
    def damage(chooser, rows):
        header, *body = rows
        start = chooser.randint(0, 1)
        return [
            f"{heading},{header}",
            *(f"{cell(start + i)},{row}" for i, row in enumerate(body)),
        ]

    return damage


def with_row(row):
    def damage(chooser, rows):
        position = chooser.randint(1, len(rows))
        return [*rows[:position], row(chooser, rows), *rows[position:]]

    return damage


def with_marker(chooser, rows):
    return (
        chooser.choice(["?", "NA", ".", "", "#N/A"]) + "," + rows[-1].split(",", 1)[1]
    )


DAMAGES = {
    "row numbers": with_column("rownames", str),
    "other row numbers": with_column("Unnamed: 0", str),
    "ids": with_column("patient", lambda number: 1000 + 7 * number),
    "names": with_column("name", lambda number: f"p{number}"),
    "a repeated header": with_row(lambda chooser, rows: rows[0]),
    "a marker": with_row(with_marker),
    "a stray line": with_row(lambda chooser, rows: "Page 2"),
    "a stray quote": with_row(lambda chooser, rows: '"' + rows[-1]),
    "no header": lambda chooser, rows: rows[1:],
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("layout", ["raw", "value_counts", "dplyr", "margins"])
def test_damage_gives_the_right_counts_or_an_error(saved, layout, damage):
    make, index, arguments = LAYOUTS[layout]
    for seed in range(TRIALS // 4):
        chooser = random.Random(f"{layout} {damage} {seed}")
        data = random_rows(chooser).replace(
            {"c, d": "c d", "(0, 5]": "(0 5]", '5" disk': "disk"}
        )
        rows = DAMAGES[damage](chooser, make(data).to_csv(index=index).splitlines())
        try:
            sample = Sample.read(saved("\n".join(rows)), **arguments)
        except ExactlooError:
            continue
        assert counts_of(sample) == true_counts(data), (seed, rows)


@pytest.mark.parametrize("layout", ["raw", "Rdatasets", "margins"])
@pytest.mark.parametrize("packing", ["gzip", "xlsx"])
def test_a_packed_file_with_cut_or_changed_bytes(saved, layout, packing):
    """Only a checksum shows such damage: in plain text, a changed digit is a number."""
    make, index, arguments = LAYOUTS[layout]
    data = random_rows(random.Random(layout))
    if packing == "gzip":
        whole = gzip.compress(make(data).to_csv(index=index).encode(), mtime=0)
    else:
        make(data).to_excel(book := io.BytesIO(), index=index, engine="xlsxwriter")
        whole = book.getvalue()
    for seed in range(TRIALS):
        chooser = random.Random(seed)
        content = bytearray(whole)
        position = chooser.randrange(len(content))
        if seed % 3:
            content[position] ^= chooser.randint(1, 255)
        else:
            del content[position:]
        try:
            sample = Sample.read(saved(bytes(content)), **arguments)
        except ExactlooError:
            continue
        assert counts_of(sample) == true_counts(data), seed
