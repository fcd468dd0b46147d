"""Reading mail, and the mailboxes that hold it."""
