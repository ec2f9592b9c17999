"""Numerics for methods that multiply their inputs by weights, and so need them finite and scaled."""
