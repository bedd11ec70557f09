"""What an operator sees in a browser, on a phone and at a desk."""

import itertools

from tests.web.console.browsing import Visitor, logged_in

WIDTHS = (390, 1280)

_CUT_OFF = """() => {
    const edges = (each) => each.getBoundingClientRect();
    const shown = [...document.querySelectorAll("main :is(.num, .badge, h1, td, dd, input, select, button, .button)")];
    const cut = shown.filter((each) => {
        const frame = edges(each.closest(".card") ?? document.documentElement), own = edges(each);
        const spills = each.matches(".num, td, dd") && each.scrollWidth > each.clientWidth + 1;
        return own.width && (spills || own.left < frame.left - 1 || own.right > Math.min(frame.right, innerWidth) + 1);
    });
    const sideways = document.documentElement.scrollWidth > innerWidth ? ["the page scrolls sideways"] : [];
    return [...sideways, ...cut.map((each) => each.outerHTML.slice(0, 200))];
}"""


class Screen:
    def __init__(self, page, screenshots=None):
        self.page, self._screenshots, self._numbers = page, screenshots, itertools.count(1)

    def log_in(self, world, name, role="admin"):
        """With a cookie from the test client, which is quicker than typing."""
        if world.sql("SELECT FROM operators WHERE name = :name", name=name):
            (visitor := Visitor(world)).log_in(name)
        else:
            visitor = logged_in(world, name, role)
        cookie = visitor.client.get_cookie("payonce_console", path="/console")
        place = {"domain": "127.0.0.1", "path": cookie.path}
        self.page.context.add_cookies([{"name": cookie.key, "value": cookie.value, **place}])

    def open(self, path):
        self.page.goto(f"/console{path}")
        return self.read()

    def click(self, name, role="button"):
        """Follow a link or send a form, and read the page that it leads to."""
        with self.page.expect_navigation():
            self.page.locator("main").get_by_role(role, name=name).first.click()
        return self.read()

    def click_twice(self, name):
        """As a double click does when both of its requests arrive. The browser shows the second reply."""
        button = self.page.get_by_role("button", name=name).first
        address = button.evaluate("(button) => button.form.getAttribute('action') ?? location.href")
        fields = button.evaluate("(button) => [...new FormData(button.form, button)]")
        form = {field: value.replace("\n", "\r\n") for field, value in fields}
        assert self.page.request.post(address, form=form, max_redirects=0).status == 303
        return self.click(name)

    def fill(self, label, value):
        self.page.get_by_label(label).fill(value)

    def read(self):
        """The page's text. Nothing on it may be cut off, or need scrolling sideways."""
        if self._screenshots:
            number = next(self._numbers)
            for scheme in ("dark", "light"):
                self.page.emulate_media(color_scheme=scheme)
                self.page.screenshot(path=f"{self._screenshots}-{number}-{scheme}.png", full_page=True)
        assert not (cut := self.page.evaluate(_CUT_OFF)), cut
        return " ".join(self.page.locator("main").inner_text().split())
