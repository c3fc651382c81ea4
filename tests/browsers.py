"""Pages in Chromium and Firefox, at desktop and phone width. Import `matrix` and the fixtures `browser` and `page`.

Selenium drives them, since Playwright cannot drive the Firefox that Debian ships.
With VADKIT_SCREENSHOTS=FOLDER, each test leaves a picture of its page there.
"""

import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from tests.conftest import QUIET

_SCREENS = {"desktop": {"width": 1280, "height": 900}, "phone": {"width": 390, "height": 800}}
_PROGRAMS = {"chromium": ("chromium", "chromedriver"), "firefox": ("firefox-esr", "geckodriver")}
_PATH = os.pathsep.join([os.environ["PATH"], str(Path(__file__).parents[1] / "build" / "browsers" / "bin")])
_NAMES = "const one = (css) => document.querySelector(css), all = (css) => [...document.querySelectorAll(css)];"


def matrix(*quick):
    """Run a test in each browser at each width. Those not named, as in "firefox-phone", are slow."""
    cases = [
        pytest.param(name, screen, marks=[pytest.mark.slow] * (f"{name}-{screen}" not in quick))
        for name in _PROGRAMS
        for screen in _SCREENS
    ]
    return pytest.mark.parametrize(("browser", "page"), cases, indirect=True)


class Page:
    def __init__(self, driver, screen):
        self.driver, self.is_phone = driver, screen == "phone"

    def open(self, place):
        self.driver.get(place.absolute().as_uri() if isinstance(place, Path) else place)

    def js(self, expression):
        """The expression may use `one(css)` and `all(css)`."""
        return self.driver.execute_script(f"{_NAMES} return {expression}")

    def until(self, expression, seconds=60):
        return WebDriverWait(self.driver, seconds, seconds / 400).until(lambda _: self.js(expression), expression)

    def texts(self, css):
        return self.js(f"all({css!r}).filter((each) => each.checkVisibility()).map((each) => each.textContent)")

    def text(self, css):
        return " ".join(self.texts(css)[0].split())

    def box(self, css):
        return self.js(f"one({css!r}).getBoundingClientRect().toJSON()")

    def point(self, css, *shares, times=1):
        """Press at one share of an element's width and let go at the last, with a finger on a phone.

        A pair gives a share of its height too.
        """
        self.js(f"one({css!r}).scrollIntoView({{block: 'center'}})")
        box, kind = self.box(css), "touch" if self.is_phone else "mouse"
        actions = ActionBuilder(self.driver, PointerInput(kind, kind), duration=100 * (len(shares) > 1))
        pairs = [share if isinstance(share, tuple) else (share, 0.5) for share in shares or [0.5]]
        first, *others = [(box["x"] + across * box["width"], box["y"] + down * box["height"]) for across, down in pairs]
        actions.pointer_action.move_to_location(*first).pointer_down()
        for place in others:
            actions.pointer_action.move_to_location(*place)
        actions.pointer_action.pointer_up()
        for _ in range(times - 1):
            actions.pointer_action.pause(0.2).pointer_down().pointer_up()
        actions.perform()

    def keep_picture(self, name):
        if folder := os.environ.get("VADKIT_SCREENSHOTS"):
            self.driver.save_screenshot(Path(folder, f"{name}.png"))

    def press(self, keys):
        webdriver.ActionChains(self.driver).send_keys(keys).perform()

    def choose(self, css, value):
        """Leave the focus on the menu, as a person's choice does."""
        Select(self.driver.find_element("css selector", css)).select_by_value(value)
        self.js(f"one({css!r}).focus()")

    def type(self, css, text):
        self.js(f"(one({css!r}).focus(), one({css!r}).select())")
        self.press(text)


@pytest.fixture(scope="module")
def browser(request):
    """Neither can look up a name, so neither calls its maker. Given a driver, Selenium fetches and reports nothing."""
    program, driver = (shutil.which(name, path=_PATH) for name in _PROGRAMS[request.param])
    if not (program and driver):
        pytest.skip(f"{request.param} or its driver is missing: run scripts/install_browsers.sh")
    kind = webdriver.Chrome if request.param == "chromium" else webdriver.Firefox
    if kind is webdriver.Chrome:
        options, service = webdriver.ChromeOptions(), webdriver.ChromeService(driver)
        for argument in *QUIET, "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1":
            options.add_argument(argument)
    else:
        options, service = webdriver.FirefoxOptions(), webdriver.FirefoxService(driver)
        options.set_preference("network.dns.disabled", True)
        options.set_preference("dom.ipc.processPrelaunch.enabled", False)
    options.add_argument("--headless")
    options.binary_location, options.enable_bidi = os.path.realpath(program), True
    with kind(options=options, service=service) as opened:
        yield opened


@pytest.fixture
def page(browser, request):
    """A script's error fails the test, and so does a page that scrolls sideways."""
    faults = []
    listener = browser.script.add_javascript_error_handler(faults.append)
    # A window cannot be as narrow as a phone.
    browser.browsing_context.set_viewport(browser.current_window_handle, _SCREENS[request.param])
    yield (opened := Page(browser, request.param))
    overflow = opened.js("document.documentElement.scrollWidth - innerWidth")
    opened.keep_picture(request.node.name)
    browser.get("about:blank")
    browser.script.remove_javascript_error_handler(listener)
    assert not faults and overflow <= 0
