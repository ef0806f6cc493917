"""Chromium and Firefox behind the same few calls. Playwright cannot drive a stock Firefox."""

import base64
import os
import shutil
from contextlib import contextmanager

import pytest

HEIGHT = 800
FIREFOX_PREFERENCES = {
    "ui.useOverlayScrollbars": 1,  # as on a phone
    "browser.sessionhistory.max_total_viewers": 0,  # Back loads the page again: the harder case
    # One process for pages, and few frames, as starting and painting take most of the time.
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "dom.ipc.keepProcessesAlive.file": 1,
    "dom.ipc.keepProcessesAlive.web": 1,
    "layout.frame_rate": 10,
}


class Page:
    """A browser's one tab. Loading is the slow part, so a page that was only read is kept."""

    untouched = width = None

    def open(self, path, width=1200, anchor=""):
        if width != self.width:
            self.resize(width)
            self.width = width
        address = path.as_uri() + anchor
        if self.untouched != (state := (address, path.stat().st_mtime_ns)):
            self.load(address)
        self.untouched = state
        return self

    def change(self, function, argument=None):
        """As `js`, for a function that changes the page."""
        self.untouched = None
        return self.js(function, argument)

    def settle(self):
        """Wait for the page to answer a scroll or a new size."""
        frame = "new Promise(requestAnimationFrame)"
        self.js(f"async () => {{ for (let n = 0; n < 3; n++) await {frame}; }}")

    def texts(self, css):
        """The text of each element that matches and is drawn."""
        found = "[...document.querySelectorAll(css)].filter((e) => e.checkVisibility())"
        return self.js(f"(css) => {found}.map((e) => (e.innerText ?? e.textContent).trim())", css)

    def text(self, css):
        [only] = self.texts(css)
        return only

    def style(self, css, name):
        script = "([css, name]) => getComputedStyle(document.querySelector(css))[name]"
        return self.js(script, [css, name])


class Chromium(Page):
    def __init__(self, browser, **options):
        self.browser, self.page, self.problems = browser, browser.new_page(**options), []
        self.page.set_default_timeout(20_000)
        self.page.on("console", lambda message: self.problems.append(message.text))
        self.page.on("pageerror", lambda error: self.problems.append(error))
        self.page.on("request", lambda r: r.is_navigation_request() or self.problems.append(r.url))

    def resize(self, width):
        self.page.set_viewport_size({"width": width, "height": HEIGHT})

    def load(self, address):
        if self.page.url.partition("#")[0] == address.partition("#")[0] and "#" in address:
            self.page.goto("about:blank")  # or only the anchor would change
        self.page.goto(address)

    def js(self, function, argument=None):
        return self.page.evaluate(function, argument)

    def _find(self, css):
        self.untouched = None
        return self.page.locator(css).first

    def click(self, css):
        self._find(css).click()
        self.page.wait_for_load_state()

    def press(self, css, key):
        self._find(css).press(key)

    def type(self, css, text):
        self._find(css).press_sequentially(text)

    def back(self):
        self.page.go_back()

    def a4(self):
        return self.page.pdf(format="A4")


class Firefox(Page):
    def __init__(self, driver):
        self.driver, self.problems = driver, []
        driver.script.add_javascript_error_handler(self.problems.append)

    def resize(self, width):
        self.driver.browsing_context.set_viewport(
            context=self.driver.current_window_handle, viewport={"width": width, "height": HEIGHT}
        )

    def load(self, address):
        if self.driver.current_url.partition("#")[0] == address.partition("#")[0]:
            self.driver.get("about:blank")  # or the page would keep some of its state
        self.driver.get(address)

    def js(self, function, argument=None):
        return self.driver.execute_script(f"return ({function})(arguments[0])", argument)

    def _find(self, css):
        self.untouched = None
        return self.driver.find_element("css selector", css)

    def click(self, css):
        self._find(css).click()

    def press(self, css, key):
        from selenium.webdriver import Keys

        self._find(css).send_keys(getattr(Keys, key.upper().replace("ARROW", "")))

    def type(self, css, text):
        self._find(css).send_keys(text)

    def back(self):
        self.driver.back()

    def a4(self):
        from selenium.webdriver.common.print_page_options import PrintOptions

        options = PrintOptions()
        options.page_width, options.page_height, options.shrink_to_fit = 21.0, 29.7, False
        return base64.b64decode(self.driver.print_page(options))


def _program(variable, *names):
    path = os.environ.get(variable) or next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.skip(f"needs {names[0]} on PATH, or its path in {variable}")
    return path


@contextmanager
def chromium():
    api = pytest.importorskip("playwright.sync_api")
    path = _program("CHROMIUM", "chromium", "google-chrome")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    # These only save time. The address bar is a web page too, with a process of its own.
    unused = "RenderDocument,WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess"
    quiet += ["--disable-gpu", "--disable-smooth-scrolling", f"--disable-features={unused}"]
    with api.sync_playwright() as playwright:
        yield Chromium(playwright.chromium.launch(executable_path=path, args=quiet))


@contextmanager
def firefox():
    """With both paths given, Selenium looks for nothing to download."""
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.FirefoxOptions()
    options.binary_location = _program("FIREFOX", "firefox-esr", "firefox")
    options.add_argument("-headless")
    options.enable_bidi = True
    for name, value in FIREFOX_PREFERENCES.items():
        options.set_preference(name, value)
    service = webdriver.FirefoxService(_program("GECKODRIVER", "geckodriver"))
    with webdriver.Firefox(options, service) as driver:
        yield Firefox(driver)
