"""Multilayer perceptrons in float32: plain arrays in, plain arrays out."""
