"""Frames to feature vectors: backbones, descriptors and their runtimes."""
