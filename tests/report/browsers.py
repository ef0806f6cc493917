"""Chromium and Firefox behind the same few calls. Playwright cannot drive a stock Firefox."""

import base64
import os
import shutil
from contextlib import contextmanager

import pytest

HEIGHT = 800


class Page:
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
    def __init__(self, browser):
        self.browser, self.page, self.problems = browser, None, []

    def open(self, path, width=1200, anchor="", **options):
        self.close()
        page = self.browser.new_page(viewport={"width": width, "height": HEIGHT}, **options)
        page.set_default_timeout(20_000)
        page.on("console", lambda message: self.problems.append(message.text))
        page.on("pageerror", self.problems.append)
        page.on("request", lambda r: r.is_navigation_request() or self.problems.append(r.url))
        page.goto(path.as_uri() + anchor)
        self.page = page
        return self

    def close(self):
        if self.page:
            self.page.close()

    def js(self, function, argument=None):
        return self.page.evaluate(function, argument)

    def click(self, css):
        self.page.locator(css).first.click()
        self.page.wait_for_load_state()

    def press(self, css, key):
        self.page.locator(css).first.press(key)

    def type(self, css, text):
        self.page.locator(css).press_sequentially(text)

    def reload(self):
        self.page.reload()

    def a4(self):
        return self.page.pdf(format="A4")


class Firefox(Page):
    def __init__(self, driver):
        self.driver, self.problems = driver, []
        driver.script.add_javascript_error_handler(self.problems.append)

    def open(self, path, width=1200, anchor=""):
        self.driver.get("about:blank")
        self.driver.browsing_context.set_viewport(
            context=self.driver.current_window_handle, viewport={"width": width, "height": HEIGHT}
        )
        self.driver.get(path.as_uri() + anchor)
        return self

    def js(self, function, argument=None):
        return self.driver.execute_script(f"return ({function})(arguments[0])", argument)

    def _find(self, css):
        return self.driver.find_element("css selector", css)

    def click(self, css):
        self._find(css).click()

    def press(self, css, key):
        from selenium.webdriver import Keys

        self._find(css).send_keys(getattr(Keys, key.upper()))

    def type(self, css, text):
        self._find(css).send_keys(text)

    def reload(self):
        self.driver.refresh()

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
    options.set_preference("ui.useOverlayScrollbars", 1)  # as on a phone
    service = webdriver.FirefoxService(_program("GECKODRIVER", "geckodriver"))
    with webdriver.Firefox(options, service) as driver:
        yield Firefox(driver)
