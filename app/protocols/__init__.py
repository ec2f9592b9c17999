"""The same predictions, in the protocols that other servers' clients speak."""
