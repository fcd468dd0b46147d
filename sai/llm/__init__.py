"""Model providers, their registry and their prices."""
