import json
import shutil

from browser.mouse import button, click, scroll_to_top
from playwright.sync_api import expect
from support import data

SURVEY = """
from distributed import Client
import profwidgets as pw
with Client(processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0", n_workers=1) as client:
    survey = pw.survey(pw.sample_path("slow-rank"), executor=client)
ranks = pw.RankMap(survey)
ranks
"""


def with_a_slow_link(folder):
    """Copy a real job, with three times as long in transit from rank 0 to rank 3."""
    shutil.copytree(data("ascend/text-level2"), folder, copy_function=shutil.copyfile)
    [path] = folder.glob("rank0*/*/communication_matrix.json")
    matrix = json.loads(path.read_text())
    for links in matrix["step50"]["collective"].values():
        links["0-3"]["Transit Time(ms)"] *= 3
    path.write_text(json.dumps(matrix))
    return str(folder)


def test_a_survey_on_dask_and_a_job_with_a_slow_link(open_notebook, tmp_path):
    notebook = open_notebook(SURVEY, f"pw.RankMap(pw.load({with_a_slow_link(tmp_path / 'job')!r}))")
    survey, job = (notebook.page.locator(".pw-view:not(.pw-view .pw-view)").nth(n) for n in (0, 1))
    expect(survey.locator(".pw-headline")).to_contain_text("Rank 2 holds the job back")
    scroll_to_top(survey)
    click(survey.locator(".pw-chart").first, 1, 2, "rank 2, step 21")
    expect(survey.locator(".pw-details td", has_text="DataLoader")).to_be_in_viewport()
    assert notebook.python("ranks.selection") == "(2, 21)"

    expect(job.locator(".pw-warning:visible")).to_contain_text("Slow link: 0 → 3 at 5.03 GB/s")
    button(job, "Links").click()
    expect(job.locator(".pw-main tbody tr").first.locator("td")).to_contain_text(["0", "3", "HCCS", "5.03", "yes"])
    expect(job.locator(".pw-chart:visible").last.locator(".shapelayer path")).to_have_count(1)
