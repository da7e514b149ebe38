"""p-values, fusion, bounds, alarms and metrics, on NumPy and SciPy alone."""
