"""Print timings as Markdown: `python -m bench [TOPIC ...]`, or `all` for every topic.

By default the topics are those of the manual's benchmarks page.
"""

import importlib
import pkgutil
import sys

from bench import speed

PAGE = ["headline", "calls", "smoothers", "scoring"]


def main():
    topics = sys.argv[1:] or PAGE
    if topics == ["all"]:
        topics = [module.name for module in pkgutil.iter_modules(speed.__path__)]
    for topic in topics:
        module = importlib.import_module(f"bench.speed.{topic}")
        print(f"\n### {module.__doc__.strip()}\n")
        print("| | Ours | Beside | Ours / that | Target | Accuracy |")
        print("| --- | --- | --- | --- | --- | --- |")
        for figure in module.figures():
            print(figure.row(), flush=True)


if __name__ == "__main__":
    main()
