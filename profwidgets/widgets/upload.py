"""Bringing files from the browser. They travel in pieces, since Jupyter drops any message over 10 MB."""

from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any

import anywidget

from profwidgets.widgets.base import static


class Upload(anywidget.AnyWidget):  # type: ignore[misc]
    """`on_done` gets the file, or the folder of the files, that were picked. They last as long as this widget."""

    _esm = static("upload.js")

    def __init__(self, on_done: Callable[[Path], object]) -> None:
        super().__init__()
        self._on_done, self._folder, self._batch = on_done, TemporaryDirectory(prefix="profwidgets-"), 0
        self.on_msg(lambda _, message, buffers: self._receive(message, buffers))

    def _receive(self, message: dict[str, Any], buffers: list[memoryview]) -> None:
        folder = Path(self._folder.name, str(self._batch), "upload")
        if message["action"] == "start":
            self._batch += 1
        elif message["action"] == "piece":
            try:
                folder.mkdir(parents=True, exist_ok=True)
                with (folder / PureWindowsPath(message["name"]).name).open("ab") as file:
                    file.writelines(buffers)
            except OSError as error:
                self.send({"error": error.strerror})
                return
        else:
            found = list(folder.iterdir())
            self._on_done(found[0] if len(found) == 1 else folder)
        self.send({})
