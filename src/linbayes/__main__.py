"""`python -m linbayes`."""

from linbayes.cli.main import main

main()
