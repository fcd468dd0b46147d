"""The demo, and the synthetic mail that it runs on."""
