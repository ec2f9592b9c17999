"""Binning, growing and evaluating trees: plain arrays in, plain arrays out."""
