"""Prints a page's tables as CSV, using the browser that llmagent lends."""

import csv
import io
import os
import sys

from playwright.sync_api import Error, sync_playwright

CELLS = "tables => tables.map(table => [...table.rows].map(row => [...row.cells].map(cell => cell.innerText.trim())))"


def read_tables(endpoint: str, url: str) -> list[list[list[str]]]:
    with sync_playwright() as playwright:
        # The first context is the one with the agent's cookies.
        page = playwright.chromium.connect_over_cdp(endpoint).contexts[0].new_page()
        response = page.goto(url)
        if response and not response.ok:
            sys.exit(f"HTTP {response.status}: {page.inner_text('body')[:300]}")
        page.wait_for_selector("table td", timeout=15_000)
        tables: list[list[list[str]]] = page.locator("table").evaluate_all(CELLS)
        return tables


def as_csv(table: list[list[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(table)
    return text.getvalue()


def main() -> None:
    endpoint = os.environ.get("LLMAGENT_CDP_URL")
    if len(sys.argv) != 2 or not endpoint:
        sys.exit("Usage: table.py URL, run by llmagent as an approved skill's script.")
    try:
        print("\n".join(map(as_csv, read_tables(endpoint, sys.argv[1]))), end="")
    except Error as error:
        sys.exit(f"No table could be read: {error.message.splitlines()[0]}")


if __name__ == "__main__":
    main()
