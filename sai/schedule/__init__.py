"""Jobs that launchd or systemd run, and noticing when they stop."""
