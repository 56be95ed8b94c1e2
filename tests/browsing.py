"""Drives pages on disk in the system's Chromium. Nothing is downloaded, and no host name resolves."""

import base64
import os
import shutil

import pypdfium2
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

PAPER_INCHES = {"A4": (8.27, 11.69), "Letter": (8.5, 11.0)}
HOSTILE = "</script></title>\"'><img src=x onerror=alert(1)>{{ 7*7 }}&amp;"

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--hide-scrollbars",
]

# Each word that is laid out on more than one line, although it is short enough for one.
_SPLIT_WORDS = r"""
const split = [];
const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
while (walker.nextNode()) {
  for (const word of walker.currentNode.data.matchAll(/[\p{L}\p{N}.%]{2,}/gu)) {
    const range = new Range();
    range.setStart(walker.currentNode, word.index);
    range.setEnd(walker.currentNode, word.index + word[0].length);
    const tops = new Set([...range.getClientRects()].map((box) => Math.round(box.top)));
    if (tops.size > 1 && word[0].length < 20) split.push(word[0]);
  }
}
return split;
"""

# Each pair of texts in a table or a heading that touch or lie over each other.
_OVERPRINTED_WORDS = """
const boxes = [...document.querySelectorAll("td, th, h1, h2, figcaption")].filter((cell) => cell.innerText.trim())
  .filter((cell) => cell.checkVisibility())
  .map((cell) => {
    const range = new Range();
    range.selectNodeContents(cell);
    return [cell.innerText, range.getBoundingClientRect()];
  });
const touch = (a, b) => a.left < b.right + 2 && b.left < a.right + 2 && a.top < b.bottom - 3 && b.top < a.bottom - 3;
return boxes.flatMap(([text, a], i) =>
  boxes.slice(0, i).filter(([, b]) => touch(a, b)).map(([other]) => [other, text]));
"""


def _program(package, *names):
    if path := next(filter(None, map(shutil.which, names)), None):
        return path
    stop = pytest.fail if os.environ.get("SHADOWLAYER_REQUIRE_BROWSER") else pytest.skip
    return stop(f"{names[0]} is not on PATH; Debian's package is {package}")


class Browser:
    def __init__(self, profile):
        options = webdriver.ChromeOptions()
        options.binary_location = _program("chromium", "chromium", "chromium-browser", "google-chrome")
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium's sandbox refuses to start as root.
        for flag in [*_FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * is_root]:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        # Given a driver, Selenium does not look for one to download.
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(_program("chromium-driver", "chromedriver")))

    def open(self, path, *, width=1280, height=900, dark=False, scripts=True):
        command = self.driver.execute_cdp_cmd
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        command("Emulation.setDeviceMetricsOverride", screen)
        command("Emulation.setEmulatedMedia", {"media": "", "features": [scheme]})
        command("Emulation.setScriptExecutionDisabled", {"value": not scripts})
        self.driver.get(path.resolve().as_uri())
        return self

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def find_all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def errors(self):
        """Since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def overflows(self):
        """Whether the page scrolls sideways."""
        return self.run("const page = document.documentElement; return page.scrollWidth > page.clientWidth")

    def split_words(self):
        return self.run(_SPLIT_WORDS)

    def overprinted_words(self):
        return self.run(_OVERPRINTED_WORDS)

    def lay_out_for(self, paper):
        """Apply the rules for print, at the width between the paper's margins of 12 mm."""
        width = round(96 * (PAPER_INCHES[paper][0] - 24 / 25.4))
        screen = {"width": width, "height": 1000, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})

    def screenshot(self):
        """The whole page, as a PNG."""
        width, height = self.run("return [innerWidth, document.documentElement.scrollHeight]")
        clip = {"x": 0, "y": 0, "width": width, "height": height, "scale": 1}
        shot = self.driver.execute_cdp_cmd("Page.captureScreenshot", {"captureBeyondViewport": True, "clip": clip})
        return base64.b64decode(shot["data"])

    def printed(self, paper):
        """A PDF, whose pages have `get_textpage().get_text_bounded()` and `render().to_pil()`."""
        width, height = PAPER_INCHES[paper]
        pdf = self.driver.execute_cdp_cmd("Page.printToPDF", {"paperWidth": width, "paperHeight": height})
        return pypdfium2.PdfDocument(base64.b64decode(pdf["data"]))
