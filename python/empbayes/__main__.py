"""`python -m empbayes` is the `empbayes` command."""

from empbayes.cli import main

raise SystemExit(main())
