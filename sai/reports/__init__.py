"""What the models cost, and how well the skills work."""
