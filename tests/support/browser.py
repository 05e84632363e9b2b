"""Browser fixtures. Import `chromium` into a test module to use `browser`, and `firefox` to use that."""

import shutil
import socket

import pytest
from marionette_driver import Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette
from playwright.sync_api import sync_playwright

from testbed.releases import require_dependency

# Removes the review page's delay between two verdicts.
DISABLE_TIMEOUTS = "window.setTimeout = callback => callback();"
# Marionette itself turns off updates, telemetry, and the captive portal and connectivity checks.
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
    # Firefox's default, which gives each local file its own localStorage.
    "security.fileuri.strict_origin_policy": True,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}
VIEWPORT = {"width": 390, "height": 700}


@pytest.fixture(scope="module", name="browser")
def chromium():
    path = shutil.which("chromium")
    require_dependency(path, "chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    """A FirefoxTab. Playwright cannot drive Debian's Firefox, so this uses Marionette."""
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    require_dependency(path, "firefox-esr on PATH")
    directory = tmp_path_factory.mktemp("firefox")
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    driver = Marionette(
        app="fxdesktop",
        bin=path,
        headless=True,
        port=port,
        prefs=FIREFOX_PREFERENCES | {"browser.download.dir": str(directory)},
        gecko_log=str(directory / "gecko.log"),
        workspace=str(directory),
    )
    try:
        # The page's file input is hidden behind a button.
        driver.start_session({"strictFileInteractability": False})
        # Firefox widens this to its minimum of 500 pixels.
        driver.set_window_rect(**VIEWPORT)
        yield FirefoxTab(driver, directory)
    finally:
        driver.cleanup()


class ChromiumTab:
    """The operations that tests run in both browsers. Keys and clicks are real input events."""

    def __init__(self, browser):
        self.context = browser.new_context(offline=True, viewport=VIEWPORT)
        self._page = self.context.new_page()

    def open(self, path):
        self._page.goto(path.as_uri())

    def evaluate(self, script):
        return self._page.evaluate("script => window.eval(script)", script)

    def wait_until(self, script):
        self._page.wait_for_function(script)

    def press_keys(self, keys):
        """In `keys`, a newline is Enter."""
        self._page.keyboard.type(keys)

    def click(self, selector):
        self._page.click(selector)

    def double_click(self, selector):
        self._page.dblclick(selector)

    def upload(self, selector, path):
        self._page.set_input_files(selector, path)

    def download(self, selector):
        with self._page.expect_download() as download:
            self.click(selector)
        path = download.value.path()
        return path.rename(path.with_suffix(".csv"))


class FirefoxTab:
    """The same operations as ChromiumTab."""

    def __init__(self, driver, download_directory):
        self._driver = driver
        self._download_directory = download_directory

    def open(self, path):
        self._driver.navigate(path.as_uri())

    def evaluate(self, script):
        return self._driver.execute_script("return window.eval(arguments[0])", [script], sandbox=None)

    def wait_until(self, script):
        Wait(self._driver, timeout=30).until(lambda _: self.evaluate(script))

    def press_keys(self, keys):
        self._driver.actions.sequence("key", "keyboard").send_keys(keys.replace("\n", Keys.RETURN)).perform()

    def click(self, selector):
        self._find_element(selector).click()

    def double_click(self, selector):
        mouse = self._driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.click(self._find_element(selector)).click().perform()

    def upload(self, selector, path):
        self._find_element(selector).send_keys(str(path))

    def download(self, selector):
        old_paths = set(self._download_directory.glob("*.csv"))
        self.click(selector)

        def find_new_file(_):
            new_paths = set(self._download_directory.glob("*.csv")) - old_paths
            return next((path for path in new_paths if path.stat().st_size), None)

        return Wait(self._driver, timeout=30).until(find_new_file)

    def _find_element(self, selector):
        return self._driver.find_element("css selector", selector)
