"""Take the pictures in docs/images in a real JupyterLab: pytest scripts/screenshots.py -p browser.conftest"""

from support import ROOT

IMAGES = ROOT / "docs" / "images"
PAIR = "import profwidgets as pw\nbase, candidate = pw.sample('cuda-before'), pw.sample('cuda-after')\n"


def test_take_screenshots(open_notebook):
    notebook = open_notebook(PAIR + "pw.ComparisonTable(base, candidate)", "pw.explore(base, candidate)")
    notebook.page.wait_for_selector(".pw-finding")
    IMAGES.mkdir(exist_ok=True)
    notebook.screenshot(IMAGES / "explorer.png", 1)
    box = notebook.page.locator(".pw-view").first
    box.scroll_into_view_if_needed()
    area = box.bounding_box()
    notebook.page.screenshot(
        path=IMAGES / "comparison.png", clip={**area, "x": area["x"] - 8, "width": area["width"] + 16, "height": 734}
    )
