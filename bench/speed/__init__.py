"""One module per topic: its docstring is a heading and a method, and `figures()` yields rows."""
