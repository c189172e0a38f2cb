"""Copies of tables for jobs to change, which are put back as they were between runs."""

import os
import tempfile
from pathlib import Path

import pyarrow.fs

# The only file of a table that an engine replaces.
POINTER = "_delta_log/_last_checkpoint"


def files(location: str | Path) -> set[str]:
    """Returns the paths of the files below a folder on disk or on S3, relative to it."""
    root = str(location).removeprefix("s3://")
    if root != str(location):
        listing = s3().get_file_info(pyarrow.fs.FileSelector(root, allow_not_found=True, recursive=True))
        return {info.path[len(root) + 1 :] for info in listing if info.is_file}
    return {f"{parent}/{name}"[len(root) + 1 :] for parent, _, names in os.walk(root) for name in names}


def s3() -> pyarrow.fs.S3FileSystem:
    return pyarrow.fs.S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"], region=os.environ["AWS_REGION"])


def reset(location: str, base: Path | None, trash: Path) -> None:
    """Makes a folder equal to base, or empty, by touching only what differs."""
    wanted, present = files(base) if base else set(), files(location)
    stale = present - (wanted - {POINTER})
    missing = wanted - (present - stale)
    if location.startswith("s3://"):
        bucket, root = s3(), location.removeprefix("s3://")
        for path in stale:
            bucket.delete_file(f"{root}/{path}")
        for path in missing:
            pyarrow.fs.copy_files(f"{base}/{path}", f"{root}/{path}", destination_filesystem=bucket)
        return
    # Files are emptied and moved aside, because after deletions ext4 is slow to create files.
    aside = tempfile.mkdtemp(dir=trash)
    for n, path in enumerate(stale):
        if os.stat(f"{location}/{path}").st_nlink == 1:
            os.truncate(f"{location}/{path}", 0)
        if base:
            os.rename(f"{location}/{path}", f"{aside}/{n}")
    if not base and os.path.exists(location):
        os.rename(location, aside)
    for folder in {os.path.dirname(path) for path in missing}:
        os.makedirs(f"{location}/{folder}", exist_ok=True)
    for path in missing:
        os.link(f"{base}/{path}", f"{location}/{path}")


def warm(path: str | Path) -> None:
    """Brings a file, or those below a folder, into the page cache."""
    buffer = bytearray(1 << 20)
    for name in [path] if os.path.isfile(path) else [f"{path}/{below}" for below in files(path)]:
        with open(name, "rb", buffering=0) as file:
            while file.readinto(buffer):
                pass
