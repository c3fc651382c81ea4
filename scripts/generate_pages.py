"""A hook for `mkdocs build`: the README is the first page, and the reference has every pinned public name."""

from itertools import groupby
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]


def reference() -> str:
    lines = (line for path in (ROOT / "tests/surface").glob("*.txt") for line in path.read_text().splitlines())
    names = {line.split("\t")[0] for line in lines if line.startswith("vadkit.")}

    def namespace(name: str) -> str:
        return ".".join(name.split(".")[:2]) if name.count(".") > 1 and name.split(".")[1].islower() else "vadkit"

    blocks = ["# Reference"]
    for space, members in groupby(sorted(names, key=lambda name: (namespace(name), name)), namespace):
        blocks += [f"## {space}", *(f"::: {name}" for name in members)]
    return "\n\n".join(blocks)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    readme = (ROOT / "README.md").read_text().replace("](docs/", "](").replace("](LICENSE)", "](licence.md)")
    licence = "# Licence\n\n" + (ROOT / "LICENSE").read_text()
    changelog = (ROOT / "CHANGELOG.md").read_text().replace("](docs/", "](")
    pages = {"index.md": readme, "CHANGELOG.md": changelog, "reference.md": reference(), "licence.md": licence}
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files
