"""Skills: their manifests, their loader and the one runner."""
