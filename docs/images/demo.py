"""Draw demo.png: the live view at the end of `online-tk demo`. It needs chromium on the PATH.

Run: python docs/images/demo.py
"""

from __future__ import annotations

import io
import os
import re
import subprocess
import tempfile
from itertools import islice
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI

from online_tk.cli.commands import demo
from online_tk.cli.display.dashboard import Dashboard
from online_tk.streaming.monitoring.monitor import Monitor


def last_frame() -> str:
    demo._warm_up()
    monitor = Monitor(demo.new_model(demo.BUDGET))
    console = Console(file=io.StringIO(), width=92, height=30, record=True, color_system="256")
    view = Dashboard(monitor, console, demo.TITLE, footer=lambda: demo.about(demo.DRIFT_EVERY))
    for n, (x, y) in enumerate(islice(demo.stream(demo.DRIFT_EVERY, 0), demo.EXAMPLES), 1):
        demo.step(monitor, n, x, y)
    console.print(view.panel())
    svg = console.export_svg(title="", theme=MONOKAI)
    # rich's template would download its font.
    return re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL).replace(
        "Fira Code", "DejaVu Sans Mono"
    )


def main() -> None:
    svg = last_frame()
    width, height = (round(float(n)) for n in re.findall(r'viewBox="0 0 (\S+) (\S+)"', svg)[0])
    target = Path(__file__).resolve().with_suffix(".png")
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "demo.html")
        page.write_text(f'<meta charset="utf-8"><body style="margin:0">{svg}', encoding="utf-8")
        flags = ["--headless", "--hide-scrollbars", f"--user-data-dir={folder}"]
        flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        flags += ["--disable-background-networking", "--default-background-color=00000000"]
        flags += [f"--window-size={width},{height + 200}", f"--screenshot={target}"]
        subprocess.run(["chromium", *flags, page.as_uri()], check=True, capture_output=True)
    trim(target)


def trim(path: Path) -> None:
    from PIL import Image

    with Image.open(path) as image:
        image.crop(image.getbbox()).save(path, optimize=True)


if __name__ == "__main__":
    main()
