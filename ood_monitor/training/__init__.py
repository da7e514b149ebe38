"""Training a classifier on labelled images, for the scores that read logits."""
