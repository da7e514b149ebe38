"""`python -m ood_monitor` is the `ood-monitor` command."""

from ood_monitor.cli.main import main

main()
