"""What a video's folders say: its label, its class and its split."""

from collections.abc import Sequence
from dataclasses import replace

from vadkit.data.features.base import Features
from vadkit.data.labels.csv_file import VideoLabel
from vadkit.data.labels.values import LABEL_WORDS, SPLIT_WORDS
from vadkit.errors import VadkitError, some

# Folders called 0, 1, yes or no could mean anything.
LABEL_FOLDERS = {word: label for word, label in LABEL_WORDS.items() if word.startswith(("norm", "a"))}


class NoLabels(VadkitError):
    """None were given, and the folders do not say."""


def labels_from_folders(store: Features, normal: Sequence[str] = ()) -> list[VideoLabel]:
    """With `normal`, the folders of those names hold the normal videos, and those beside them the abnormal ones."""
    names = {name for video in store for name in _folders(video)}
    wanted = {name.strip("/").casefold() for name in normal}
    if unknown := sorted(wanted - {name.casefold() for name in names}):
        raise VadkitError(f"{store.path}: has no folder {some(unknown)}, only {some(sorted(names))}. Check --normal.")
    depths = {depth for video in store for depth, name in enumerate(_folders(video)) if name.casefold() in wanted}
    found = {video: _label(store, video, wanted, depths) for video in sorted(store)}
    if unclear := some(video for video, label in found.items() if not label):
        cause = f"{store.path}: the folders do not say whether these videos are normal or abnormal: {unclear}."
        if normal:
            raise VadkitError(f"{cause} Put each in one folder beside {some(normal)}, or give --labels FILE.")
        raise NoLabels(
            f"{cause} Give --labels FILE or --dataset NAME, name the folder of normal videos with --normal NAME, or "
            "extract from a folder that holds normal/ and abnormal/."
        )
    return list(filter(None, found.values()))


def _folders(video: str) -> list[str]:
    return video.split("/")[:-1]


def _label(store: Features, video: str, normal: set[str], depths: set[int]) -> VideoLabel | None:
    folders, meanings = _folders(video), LABEL_FOLDERS | dict.fromkeys(normal, 0)
    words = [folder.casefold() for folder in folders]
    split = next((SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS), None)
    label = VideoLabel(video=video, label=1, origin=str(store.path), split=split)
    marks = [place for place, word in enumerate(words) if word in meanings]
    if len({meanings[words[place]] for place in marks}) == 1:
        below = [folder for folder in folders[marks[-1] + 1 :] if folder.casefold() not in SPLIT_WORDS]
        if meanings[word := words[marks[-1]]]:
            return replace(label, classes=tuple(below[:1]))
        return replace(label, label=0, label_folder=folders[marks[-1]] if word in normal else None)
    beside = [name for depth, name in enumerate(folders) if depth in depths and name.casefold() not in SPLIT_WORDS]
    return replace(label, classes=(beside[-1],), label_folder=beside[-1]) if beside and not marks else None
