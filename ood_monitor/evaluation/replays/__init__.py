"""A profile judged on nominal drives, shifted drives and injected faults."""
