"""The ood-monitor command: arguments in, one call, output."""
