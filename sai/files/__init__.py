"""Reading the files that people write: strictly, and with file, line and fix in every error."""
