"""Pointing at views and charts."""

from playwright.sync_api import expect

_TRIES = 20  # a chart that is redrawn or scrolled under a resting pointer shows no hover


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def open_tab(page, name):
    button(page.locator(".pw-main-tabs"), name).click()
    expect(page.locator(".pw-main-tabs .mod-active")).to_have_text(name)


def enter(box, text):
    box.fill(text)
    box.press("Enter")


def point(chart, x, y):
    """Return where on the page a chart has the values `x` and `y`."""
    return chart.evaluate(
        """(plot, [x, y]) => {
            const { xaxis, yaxis } = plot._fullLayout, box = plot.getBoundingClientRect();
            return [box.left + xaxis._offset + xaxis.d2p(x), box.top + yaxis._offset + yaxis.d2p(y)];
        }""",
        [x, y],
    )


def hover(chart, x, y, text):
    """plotly gives a click to the point that it last hovered, and hovers late; so wait for the right one."""
    expect(chart.locator(".main-svg").first).to_be_visible()
    for tries_left in reversed(range(_TRIES)):
        chart.page.mouse.move(*point(chart, x, y), steps=3)
        try:
            expect(chart.locator(".hovertext")).to_contain_text(text, ignore_case=True, timeout=2000)
            return
        except AssertionError:
            if not tries_left:
                raise


def click(chart, x, y, text):
    hover(chart, x, y, text)
    chart.page.mouse.down()
    chart.page.mouse.up()


def scroll_to_top(part):
    part.evaluate("part => part.scrollIntoView({ block: 'start' })")
