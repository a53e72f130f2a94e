"""A reader at a browser."""

from contextlib import contextmanager

LOOKING_MS = 500  # The page accepts no crops sooner.
LAPTOP = {"width": 1366, "height": 768}


class Reader:
    """A person at one window, whose actions are counted."""

    def __init__(self, page):
        self.page, self.actions = page, 0

    def wait(self):
        return self.page.evaluate("lastAnswer()")

    def press(self, keys):
        for key in keys:
            self.page.wait_for_timeout(LOOKING_MS)
            self.page.keyboard.press(key)
            self.wait()
            self.actions += 1

    def click(self, selector, number=0):
        self.page.locator(selector).nth(number).click()
        self.wait()
        self.actions += 1

    def flip(self, number):
        self.click(".flip", number)

    def on_screen(self, x, y):
        """From the slide's pixels."""
        script = "([x, y]) => new DOMPoint(x, y).matrixTransform(viewer.getScreenCTM()).toJSON()"
        point = self.page.evaluate(script, [x, y])
        return point["x"], point["y"]

    def draw(self, tool, left, top, right, bottom):
        self.page.click("#whole")
        self.page.click(f"[data-tool={tool}]")
        self.page.mouse.move(*self.on_screen(left, top))
        self.page.mouse.down()
        for corner in ((right, top), (right, bottom), (left, bottom)):
            self.page.mouse.move(*self.on_screen(*corner), steps=2)
        self.page.mouse.up()
        self.wait()

    def settle(self, most):
        while not self.status.startswith("Settled") and self.actions <= most:
            self.press("a" if self.page.is_enabled("#accept") else "n")
        assert self.actions <= most, self.status

    def download(self, path=None):
        """Returns the name that the browser would give it."""
        with self.page.expect_download() as download:
            self.page.click("#download")
        if path:
            download.value.save_as(path)
        return download.value.suggested_filename

    def reload(self):
        self.page.reload()
        self.page.wait_for_selector("body[data-ready]")

    def wait_until_saved(self):
        self.page.wait_for_selector("#saved:text('Saved in')")

    def text(self, name):
        return self.page.inner_text(f"#{name}")

    @property
    def status(self):
        return self.text("status")

    @property
    def answer(self):
        return [self.text(name) for name in ("count", "interval", "chance")]


@contextmanager
def reading(browser, address, beside=None, **options):
    """`address` is a result's folder, or its address in the app. `beside` shares its browser."""
    is_file = not isinstance(address, str)
    settings = {"offline": is_file, "viewport": LAPTOP} | options
    context = beside.page.context if beside else browser.new_context(**settings)
    page, faults = context.new_page(), []
    page.set_default_timeout(20_000)

    def answer_dialog(dialog):
        if dialog.type != "beforeunload":
            faults.append(dialog)
        dialog.accept()

    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", answer_dialog)
    try:
        page.goto((address / "report.html").as_uri() if is_file else address + "/report.html")
        page.wait_for_selector("body[data-ready]")
        yield Reader(page)
    finally:
        (page if beside else context).close()
        assert not faults
