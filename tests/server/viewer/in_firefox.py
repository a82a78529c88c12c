"""Open a thread, unfold a call and rename the thread in Firefox, and print what the page showed."""

import subprocess
import sys

from marionette_driver import By, Wait
from marionette_driver.errors import NoSuchElementException
from marionette_driver.marionette import Marionette


def browse(firefox, address):
    def find(selector):
        wait = Wait(firefox, timeout=60, ignored_exceptions=NoSuchElementException)
        return wait.until(lambda _: firefox.find_element(By.CSS_SELECTOR, selector))

    firefox.navigate(address)
    find(".thread").click()
    print("given:", find(".given .hint a").text)
    find("main:not([aria-busy]) .step[data-key='[']").click()
    find("main:not([aria-busy]) .work:has(.added) summary").click()
    print("added:", find(".diff ins").text)
    find("main:not([aria-busy]) [aria-label='Rename this thread']").click()
    find("dialog input").clear()
    find("dialog input").send_keys("Caching")
    find("dialog .primary").click()
    find(".outcome .hint")
    print("said:", find(".outcome [role=status]").text)


if __name__ == "__main__":
    command = [sys.executable, "-m", "rethread.cli", "ui", "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as viewer:
        try:
            firefox = Marionette(bin=sys.argv[1], headless=True, gecko_log="firefox.log")
            firefox.start_session()
            browse(firefox, viewer.stdout.readline().strip())
            firefox.quit(in_app=False, clean=True)
        finally:
            viewer.terminate()
