"""Which of the paper's data sets a file is, if any. A name alone does not tell: anyone may have a wine.csv."""

import csv
import re
from functools import cache
from pathlib import Path, PurePath
from typing import NamedTuple

MODALITIES = ("tabular", "image", "text", "video")
FILE_COUNTS = {"tabular": 47, "image": 61, "text": 13}
VIDEO_SETS = ("ucf-crime", "xd-violence", "shanghaitech", "tad")


class Shape(NamedTuple):
    rows: int
    columns: int
    anomalies: int


class Group(NamedTuple):
    """Files of images or of text, for which the paper gives one mean."""

    name: str
    modality: str
    files: int

    @property
    def encoder(self) -> str:
        return "ViT" if self.modality == "image" else "RoBERTa"

    @property
    def folder(self) -> str:
        """Where ADBench keeps them. BERT's files have the same names and shapes as RoBERTa's."""
        return f"{'CV' if self.modality == 'image' else 'NLP'}_by_{self.encoder}"


GROUPS = (
    Group("CIFAR10", "image", 10),
    Group("FashionMNIST", "image", 10),
    Group("MNIST-C", "image", 16),
    Group("MVTec-AD", "image", 15),
    Group("SVHN", "image", 10),
    Group("20news", "text", 6),
    Group("agnews", "text", 4),
    Group("amazon", "text", 1),
    Group("imdb", "text", 1),
    Group("yelp", "text", 1),
)


def short_name(path: PurePath) -> str:
    """Leave out the number that ADBench puts in front: 38_thyroid.npz is thyroid."""
    return re.sub(r"^\d{1,2}_(?=[A-Za-z])", "", path.stem)


@cache
def _tables() -> dict[str, tuple[str, Shape]]:
    with Path(__file__).with_name("tables.csv").open() as file:
        _, *rows = csv.reader(file)
    return {name.lower(): (name, Shape(*map(int, sizes))) for name, *sizes in rows}


def group_of(path: PurePath) -> Group | None:
    """Go by ADBench's file names, such as MVTec-AD_bottle.npz, whichever encoder made the file."""
    if path.suffix.lower() != ".npz":
        return None
    for group in GROUPS:
        name = path.stem if group.files == 1 else path.stem.partition("_")[0]
        if name.lower() == group.name.lower():
            return group
    return None


def modality_by_name(path: PurePath) -> str:
    folder = path.parent.name.lower()
    if folder.startswith("cv_by_"):
        return "image"
    if folder.startswith("nlp_by_"):
        return "text"
    return group.modality if (group := group_of(path)) else "tabular"


def identify(path: PurePath, shape: Shape | None = None) -> str | None:
    """Give the paper's name for a table, or for its group. Without a shape, ADBench's file name must do."""
    if group := group_of(path):
        return group.name if path.parent.name.lower() == group.folder.lower() else None
    name, papers_shape = _tables().get(short_name(path).lower(), (None, None))
    if shape is None:
        return name if path.suffix == ".npz" and short_name(path) != path.stem else None
    return name if shape == papers_shape else None


def describe_group(group: Group) -> str:
    """Say what it takes to match the paper's figure."""
    files = f"the mean of {group.files} files" if group.files > 1 else "that of the file"
    return f"The paper's figure for {group.name} is {files} of {group.encoder} features, in ADBench's {group.folder}."
