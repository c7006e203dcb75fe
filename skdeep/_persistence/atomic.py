"""Write files so that a failure leaves the earlier ones whole."""

import os
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path


def check_destination(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise ValueError(f"Cannot write {path}: it is a folder or a device.")
    folder = path.resolve().parent
    if not folder.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {folder}.")
    if not os.access(folder, os.W_OK) or (
        path.exists() and not os.access(path, os.W_OK)
    ):
        raise PermissionError(f"Cannot write {path}: it or its folder is read-only.")


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Put all files on the disk under other names, and only then rename them."""
    drafts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            check_destination(path)
            final = path.resolve()
            draft = drafts[final] = final.with_name(f".{secrets.token_hex(8)}.part")
            with draft.open("xb") as file:
                if final.exists():
                    shutil.copymode(final, draft)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        for final, draft in drafts.items():
            draft.replace(final)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
