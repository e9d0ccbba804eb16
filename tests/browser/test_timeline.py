from playwright.sync_api import expect

OPENING = "import profwidgets as pw\njob = pw.sample('slow-rank')\n"


def point(chart, x, y):
    """Return where on the page a chart has the values `x` and `y`."""
    return chart.evaluate(
        """(plot, [x, y]) => {
            const { xaxis, yaxis } = plot._fullLayout, box = plot.getBoundingClientRect();
            return [box.left + xaxis._offset + xaxis.l2p(x), box.top + yaxis._offset + yaxis.l2p(y)];
        }""",
        [x, y],
    )


def click(page, chart, x, y, hover):
    """plotly gives a click to the point that it last hovered, and hovers late; so wait for the right one."""
    page.mouse.move(*point(chart, x, y), steps=3)
    expect(chart.locator(".hovertext")).to_contain_text(hover, ignore_case=True)
    page.mouse.down()
    page.mouse.up()


def test_zoom_align_and_follow_a_cell(open_notebook):
    notebook = open_notebook(
        OPENING + "timeline = pw.Timeline(job, detail='work')\ntimeline.show_step(None)\ntimeline",
        "ranks = pw.RankMap(job)\nranks",
    )
    page, views = notebook.page, notebook.page.locator(".pw-view:not(.pw-view .pw-view)")
    timeline, chart = views.first, views.first.locator(".pw-chart")
    expect(chart.locator(".bars .point").first).to_be_attached()
    assert notebook.python("'summary' in set(timeline.data.kind)") == "True"

    page.mouse.move(*point(chart, 45, 1))
    page.mouse.down()
    page.mouse.move(*point(chart, 78, 1), steps=5)
    page.mouse.up()
    page.wait_for_function("(plot) => plot.data[0].dx < 0.05", arg=chart.element_handle())
    assert notebook.python("'summary' in set(timeline.data.kind)") == "False"

    track = int(notebook.python("int(timeline.data.query('kind == \"collective\"').track.min())"))
    click(page, chart, 55, track, "all_reduce")
    expect(timeline).to_contain_text("for rank 2")
    timeline.get_by_role("button", name="Align on its start").click()
    expect(timeline).to_contain_text("Host lanes are aligned on the start of gloo:all_reduce")
    starts = "timeline.data.query('kind == \"collective\"').groupby('rank').start_ns.min()"
    assert notebook.python(f"{starts}.size, {starts}.nunique()") == "(4, 1)"

    heat_map = views.nth(1).locator(".pw-chart").first
    heat_map.scroll_into_view_if_needed()
    click(page, heat_map, 1, 2, "rank 2, step 21")
    expect(views.nth(1).locator(".pw-details")).to_contain_text("DataLoader")
    assert notebook.python("ranks.selection") == "(2, 21)"
