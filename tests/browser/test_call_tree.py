from playwright.sync_api import expect


def test_from_the_headline_to_the_line_and_on_to_the_timeline(open_notebook):
    notebook = open_notebook(
        "import profwidgets as pw\nview = pw.explore(pw.sample('cuda-before'), pw.sample('cuda-after'))\nview"
    )
    page = notebook.page
    expect(page.locator(".pw-headline:visible").first).to_contain_text("Attention runs")
    page.get_by_role("button", name="Show it in the code").click()
    expect(page.locator(".pw-source")).to_have_text("record_samples.py:73")
    expect(page.locator(".pw-chart:visible text", has_text="Attention")).to_contain_text("record_samples.py:73")

    label = page.locator(".pw-chart:visible text", has_text="softmax")
    label.scroll_into_view_if_needed()
    box = label.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    details = page.locator(".pw-details:visible")
    expect(details).to_contain_text("Calls: 0 → 2")
    details.locator("tbody tr").first.click()
    expect(page.locator(".pw-source")).to_be_hidden()
    assert notebook.python("view.tab") == "'timeline'"
