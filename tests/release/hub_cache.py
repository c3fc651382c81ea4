import hashlib
import os

COMMIT = "0123456789abcdef" * 2 + "01234567"


def lay_out_as_cache(release, cache, *, shares_blobs=False):
    """Copy a release as the Hub's library keeps a download, and return its snapshot."""
    repository = cache / "datasets--lab--planted"
    snapshot = repository / "snapshots" / COMMIT
    for folder in (snapshot, repository / "blobs", repository / "refs", cache / "blobs"):
        folder.mkdir(parents=True)
    (repository / "refs" / "main").write_text(COMMIT)
    for file in release.glob("[!.]*"):
        blob = repository / "blobs" / hashlib.sha256(file.read_bytes()).hexdigest()
        blob.write_bytes(file.read_bytes())
        if shares_blobs:
            blob.symlink_to(os.path.relpath(blob.rename(cache / "blobs" / blob.name), blob.parent))
        (snapshot / file.name).symlink_to(os.path.relpath(blob, snapshot))
    return snapshot
