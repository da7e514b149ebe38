"""The paper's experiments, rerun with the product's own code."""
