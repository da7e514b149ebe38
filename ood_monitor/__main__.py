from ood_monitor.cli.main import main

main()
