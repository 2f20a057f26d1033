"""Print the timings as Markdown: `python -m bench [TOPIC ...]`, by default every topic."""

import importlib
import pkgutil
import sys

from bench import speed


def main():
    for topic in sys.argv[1:] or [module.name for module in pkgutil.iter_modules(speed.__path__)]:
        module = importlib.import_module(f"bench.speed.{topic}")
        print(f"\n### {module.__doc__.strip()}\n")
        print("| | Ours | Beside | Ours / that | Target | Accuracy |")
        print("| --- | --- | --- | --- | --- | --- |")
        for figure in module.figures():
            print(figure.row(), flush=True)


if __name__ == "__main__":
    main()
