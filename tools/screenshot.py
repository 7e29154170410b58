"""Take a picture of a review page: python tools/screenshot.py results/TAG.html picture.png

It needs Playwright (`pip install playwright`), and Chromium or Chrome on the PATH.
"""

import argparse
import shutil
from pathlib import Path

from playwright.sync_api import Browser, Playwright, sync_playwright

BROWSERS = ("chromium", "chromium-browser", "google-chrome")


def launch(playwright: Playwright) -> Browser:
    found = next(filter(None, map(shutil.which, BROWSERS)), None)
    return playwright.chromium.launch(executable_path=found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--size", nargs=2, type=int, default=[1180, 860], metavar=("W", "H"))
    parser.add_argument("--scale", type=float, default=2)
    parser.add_argument("--dark", action="store_true")
    parser.add_argument("--keys", default="", help="pressed first, such as jjr")
    args = parser.parse_args()
    with sync_playwright() as playwright:
        page = launch(playwright).new_page(
            viewport={"width": args.size[0], "height": args.size[1]},
            device_scale_factor=args.scale,
            color_scheme="dark" if args.dark else "light",
        )
        page.on("pageerror", lambda error: print(error))
        page.goto(args.page.resolve().as_uri())
        page.keyboard.type(args.keys)
        page.screenshot(path=args.picture)


if __name__ == "__main__":
    main()
