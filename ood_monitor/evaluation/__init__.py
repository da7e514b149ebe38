"""Scoring, evaluation, the fusion audit, the benchmarks and their reports."""
