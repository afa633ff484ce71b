"""Runs the named benchmark modules, or all of them, and prints a Markdown table for each."""

import sys
from importlib import import_module
from pathlib import Path

modules = {path.stem for path in Path(__file__).parent.glob("[a-z]*.py")}
available = sorted(modules - {"harness", "features"})
if unknown := set(sys.argv[1:]) - set(available):
    sys.exit(f"There is no benchmark {', '.join(unknown)}. The choices are {', '.join(available)}.")
for name in sys.argv[1:] or available:
    print(f"\n## {name}\n\n| Work | Peer | linbayes | Peer's | Ratio | Target |\n|---|---|--:|--:|--:|---|")
    for row in import_module(f"benchmarks.{name}").run():
        print(f"| {' | '.join(row)} |", flush=True)
