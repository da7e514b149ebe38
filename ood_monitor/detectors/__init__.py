"""Features or logits to a score. Higher is more unusual."""
