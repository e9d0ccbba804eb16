import re
import subprocess
import sys

from jupyter_process import served
from playwright.sync_api import expect
from support import data, real

import profwidgets as pw


def test_lab_opens_with_the_comparison_already_running(page, tmp_path):
    (tmp_path / "profwidgets-1.ipynb").write_text("mine")
    paths = [str(data(f"ascend/text-level2/rank{rank}_ascend_pt")) for rank in (0, 1)]
    with served([sys.executable, "-m", "profwidgets", "lab", *paths], tmp_path) as (_, token):
        page.goto(re.search(r"http://127\S+token=", (tmp_path / "server.log").read_text())[0] + token)
        view = page.locator(".pw-view").first
        view.get_by_role("button", name="Communication").click()
        rows = view.locator(".pw-table").first.locator("tbody tr")
        expect(rows).to_have_count(1)
        rows.locator(".pw-twisty").click()
        expect(rows).to_have_count(5)
        expect(rows.filter(has_text="Notify_Wait")).to_contain_text("112")
        page.goto("about:blank")
    assert (tmp_path / "profwidgets-1.ipynb").read_text() == "mine"


def test_lab_refuses_a_missing_path_before_it_starts(tmp_path):
    run = subprocess.run(
        [sys.executable, "-m", "profwidgets", "lab", "nowhere"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (run.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "does not exist" in run.stderr


def test_a_report_draws_sorts_and_keeps_names_as_text(page, tmp_path):
    pw.write_report(tmp_path / "report.html", real("awkward/other-shapes.json"), real("awkward/odd-names.json"))
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("#causes .bars .point").first).to_be_attached()
    expect(page.locator("#operators td").filter(has_text="<img src=x alt='layer'>")).to_have_count(1)
    expect(page.locator("main :is(img, b, script)")).to_have_count(0)
    page.locator("#kernels").get_by_role("button", name="Base", exact=True).click()
    expect(page.locator("#kernels td").first).to_have_text("aten::mm")
    page.locator("#operators input").fill("=sum")
    expect(page.locator("#operators tbody tr:visible td:first-child")).to_have_text(["=SUM(A1:A9)"])
