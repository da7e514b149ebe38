"""Pictures to features: pretrained backbones, the user's own networks, and descriptors."""
