"""Reading IMAP folders."""
