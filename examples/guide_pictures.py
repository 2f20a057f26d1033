"""Redraw the guide's pictures by running its pages: `python -m examples.guide_pictures`."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

from bench.data import data_path

GUIDE = Path(__file__).resolve().parents[1] / "docs" / "guide"


def main():
    data = data_path("").resolve()
    plt.rcParams.update({"savefig.dpi": 80, "savefig.bbox": "tight"})
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for page in sorted(GUIDE.glob("*.md")):
            text = page.read_text("utf-8")
            for picture in re.findall(r"!\[.*\]\((.*)\)", text):
                blocks = re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
                exec("\n".join(blocks), {"DATA": data})
                shutil.copy(picture, GUIDE)
        os.chdir(GUIDE)


if __name__ == "__main__":
    main()
