"""Mixtures of Gaussian and Student-t components, over points that may have gaps."""
