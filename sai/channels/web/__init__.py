"""The local web page and the HTTP API: thin views of what the command line calls."""
