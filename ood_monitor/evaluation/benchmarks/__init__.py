"""What `ood-monitor benchmark` runs."""
