"""Pretrained image and text encoders, and the feature cache."""
