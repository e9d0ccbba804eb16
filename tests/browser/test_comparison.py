import csv

import pytest
from playwright.sync_api import expect
from support import data


def names_in(table):
    return table.locator("tbody tr td:first-child")


def tab(view, name):
    view.get_by_role("button", name=name, exact=True).first.click()


@pytest.fixture
def notebook_of(open_notebook):
    return lambda base, candidate: open_notebook(
        f"import profwidgets as pw\ndiff = pw.compare(pw.load({str(data(base))!r}), pw.load({str(data(candidate))!r}))",
        "table = pw.ComparisonTable(diff)\ntable",
        "plot = pw.QuantilePlot(diff)\ntable.link(plot)\nplot",
    )


def test_sorting_and_selecting_reach_the_plot_and_python(notebook_of):
    notebook = notebook_of("kineto/qwen/h100.json.gz", "kineto/qwen/mi300.json.gz")
    view, plot = (notebook.page.locator(".pw-view:not(.pw-view .pw-view)").nth(n) for n in (0, 1))
    table = view.locator(".pw-table").first
    tab(view, "Kernels")
    table.get_by_role("button", name="Base calls").click()
    expect(names_in(table).first).to_have_text("aten::mul")
    expect(plot.locator(".shapelayer path, .layer-below path")).to_have_count(0)

    names_in(table).first.click()
    expect(plot.locator(".layer-below .shapelayer path")).to_have_count(1)
    assert notebook.python("table.selection, plot.selection, table.data.op_type[0]") == repr(("aten::mul",) * 3)

    table.locator("tbody tr").first.focus()
    notebook.page.keyboard.press("ArrowDown")
    notebook.page.keyboard.press("Enter")
    expect(table.locator("tbody tr").nth(1)).to_have_attribute("aria-selected", "true")
    assert notebook.python("plot.selection") == repr(names_in(table).nth(1).inner_text())

    table.get_by_role("searchbox").fill("silu")
    expect(names_in(table)).to_have_text(["aten::silu"])
    table.get_by_role("combobox").select_option("ns")
    expect(table.locator("tbody td").nth(3)).to_contain_text(" ns")
    with notebook.page.expect_download() as download:
        table.get_by_role("button", name="Download as CSV").click()
    [row] = csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines())
    assert (row["op_type"], row["base_calls"]) == ("aten::silu", "24.0")


def test_from_the_waterfalls_largest_bar_to_its_calls(open_notebook):
    base, candidate = (str(data(f"kineto/resnet50-workers{n}")) for n in (4, 0))
    notebook = open_notebook(
        f"import profwidgets as pw\ntable = pw.ComparisonTable(pw.load({base!r}), pw.load({candidate!r}))\ntable"
    )
    page = notebook.page
    page.locator(".bars .point path").first.click(force=True)
    expect(page.locator(".pw-drill-down")).not_to_contain_text("Largest change")
    expect(page.locator(".pw-drill-down")).to_contain_text("24 calls in all steps")
    expect(page.locator(".pw-drill-down .pw-table").last.locator("tbody tr").first).to_contain_text(
        "DataLoaderIter.__next__"
    )

    page.get_by_role("button", name="Leave out the outlier steps").click()
    expect(page.locator(".pw-view")).to_contain_text("steps 6–8, 10, 17–20 count")
    assert notebook.python("table.comparison.base.steps") == "[6, 7, 8, 10, 17, 18, 19, 20]"


def test_names_stay_text(open_notebook):
    notebook = open_notebook(
        f"import profwidgets as pw\nrun = pw.load({str(data('awkward/odd-names.json'))!r})\n"
        "table = pw.ComparisonTable(run, run, table='operators')\ntable.selection = \"<img src=x alt='layer'>\"\ntable",
        "pw.QuantilePlot(run, by='name')",
    )
    expect(notebook.page.locator(".pw-drill-down")).to_contain_text("<img src=x alt='layer'>")
    expect(notebook.page.locator(".ytick text").filter(has_text="<b>gemm</b> &amp; </script>")).to_have_count(1)
    expect(notebook.page.locator(".pw-view :is(img, b, script)")).to_have_count(0)


def test_a_narrow_page_cuts_off_no_number_and_keeps_details_on_screen(open_notebook):
    paths = [str(data(f"ascend/text-level2/rank{rank}_ascend_pt")) for rank in (0, 1)]
    notebook = open_notebook(f"import profwidgets as pw\npw.ComparisonTable(*map(pw.load, {paths!r}))")
    view = notebook.page.locator(".pw-view")
    notebook.page.set_viewport_size({"width": 700, "height": 768})
    chart = view.locator(".pw-chart:visible").first
    expect(chart.locator(".ytick", has_text="…").first).to_be_visible()
    ends_in_view = """chart => [...chart.querySelectorAll(".textpoint text")].map((text) =>
        !text.closest("[clip-path]") && text.getBoundingClientRect().right <= chart.getBoundingClientRect().right)"""
    assert set(chart.evaluate(ends_in_view)) == {True}

    tab(view, "Communication")
    rows = view.locator(".pw-table").first.locator("tbody tr")
    expect(rows).to_have_count(1)
    rows.locator(".pw-twisty").click()
    expect(rows).to_have_count(5)
    expect(rows.filter(has_text="Notify_Wait")).to_contain_text("112")
    rows.filter(has_text="Notify_Wait").click()
    expect(view.locator(".pw-details").get_by_text("all_reduce · Notify_Wait")).to_be_in_viewport()
