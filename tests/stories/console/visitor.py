"""A person at Chromium. Each line of stdin is a step, as a JSON list, and is answered by a line with its result."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, expect, sync_playwright

PATIENCE_MS = 30_000


def take(page: Page, verb: str, words: list[Any]) -> Any:
    match verb:
        case "opens":
            page.goto(words[0])
        case "clicks":
            page.get_by_role(words[0], name=words[1], exact=True).last.click()
        case "unfolds":
            page.locator("summary", has_text=words[0]).last.click()
        case "fills":
            page.get_by_label(words[0], exact=True).last.fill(words[1])
        case "presses":
            page.keyboard.press(words[0])
        case "attaches":
            page.locator("[type=file]").set_input_files(words[0])
        case "sees":
            expect(page.locator("body")).to_contain_text(words[0], use_inner_text=True, timeout=PATIENCE_MS)
        case "misses":
            expect(page.locator("body")).not_to_contain_text(words[0], use_inner_text=True, timeout=PATIENCE_MS)
        case "downloads":
            with page.expect_download() as download:
                page.get_by_role("link", name=words[0]).click()
            return [download.value.suggested_filename, Path(download.value.path()).read_text()]
        case "resizes":
            page.set_viewport_size({"width": words[0], "height": words[1]})
        case "reads":
            return page.evaluate(words[0])
        case _:
            raise ValueError(f"no such step: {verb}")
    return None


def main() -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--no-proxy-server"])
        page = browser.new_page(locale=sys.argv[1])
        page.set_default_timeout(PATIENCE_MS)
        faults: list[str] = []
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: faults.append(line.text) if "Content Security" in line.text else None)
        for line in sys.stdin:
            verb, *words = json.loads(line)
            print(json.dumps({"result": take(page, verb, words), "faults": faults}), flush=True)


main()
