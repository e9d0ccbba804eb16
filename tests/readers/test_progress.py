import io
import sys
from threading import Event

import nbformat
import pytest
from nbclient import NotebookClient

import profwidgets as pw
from profwidgets.cli import main
from profwidgets.model import progress


class Terminal(io.StringIO):
    def __init__(self, awaited=""):
        super().__init__()
        self.awaited, self.has_shown_it = awaited, Event()

    def isatty(self):
        return True

    def write(self, text):
        if self.awaited in text:
            self.has_shown_it.set()
        return super().write(text)


@pytest.fixture(autouse=True)
def all_work_is_long(monkeypatch):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)


def test_a_terminal_sees_each_stage_of_a_report_and_keeps_no_line(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    assert main(["report", "sample:graph", "sample:graph", "-o", str(tmp_path / "report.md")]) == 0
    drawn, _, _ = terminal.getvalue().rpartition("\r")
    assert [stage for stage in ("Reading", "Analysing", "Writing the report") if stage not in drawn] == []
    assert "\n" not in drawn


def test_the_bar_shows_the_share_that_is_done(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal("25%"))
    with progress.ProgressBar("Reading", 4000) as bar:
        bar.advance(1000)
        assert terminal.has_shown_it.wait(60)


def test_a_log_gets_no_progress(capfd, tmp_path):
    pw.write_report(tmp_path / "report.md", pw.load(pw.sample_path("graph"), cache=False))
    assert capfd.readouterr() == ("", "")


@pytest.mark.newest_only("it tests the kernel")
def test_in_a_notebook_the_progress_is_a_widget():
    code = "import profwidgets as pw\nfrom profwidgets.model import progress\n"
    code += "progress._DELAY_SECONDS = 0\npw.sample('graph');"
    notebook = NotebookClient(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])).execute()
    bar = notebook.cells[0].outputs[-1]
    assert ("Reading" in bar.data["text/plain"], "application/vnd.jupyter.widget-view+json" in bar.data) == (True, True)
    widgets = notebook.metadata.widgets["application/vnd.jupyter.widget-state+json"]["state"].values()
    assert {one["state"]["bar_style"] for one in widgets if one["model_name"] == "FloatProgressModel"} <= {"", "info"}
