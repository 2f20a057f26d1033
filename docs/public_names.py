"""A MkDocs hook. The public names load lazily, so the stub says where each docstring is."""

from pathlib import Path

STUB = Path(__file__).parents[1] / "python" / "empbayes" / "__init__.pyi"


def on_page_markdown(markdown, **_):
    lines = map(str.split, STUB.read_text("utf-8").splitlines())
    modules = {words[3]: words[1] for words in lines if words[:1] == ["from"]}
    names = sorted(modules, key=lambda name: (name[0].isupper(), name))
    entries = "\n\n".join(f"::: {modules[name]}.{name}" for name in names)
    return markdown.replace("<!-- public names -->", entries)
