"""Everything that changes a mailbox. Only the gate imports it."""
