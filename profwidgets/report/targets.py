"""Writing a file without ever losing one: only our own are replaced, and only by a whole new one."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from profwidgets.model.errors import ProfileError


def checked_target(path: str | os.PathLike[str], what: str, is_ours: Callable[[Path], bool]) -> Path:
    """Return where `what` can be written, or raise."""
    target = Path(os.path.expanduser(path))
    if not target.parent.is_dir():
        raise ProfileError(f"The folder {target.parent} does not exist. Create it, or write the {what} elsewhere.")
    if target.exists() and not (target.is_file() and (target.stat().st_size == 0 or is_ours(target))):
        raise ProfileError(
            f"{target} exists and is no {what} that profwidgets wrote, so it is not overwritten. Choose another name."
        )
    return target


@contextmanager
def replacing(target: Path) -> Iterator[BinaryIO]:
    """Yield a new file, which takes the place of `target` if the block ends well."""
    target = Path(os.path.realpath(target))
    draft = target.with_name(f".profwidgets-{uuid.uuid4().hex}.draft")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
