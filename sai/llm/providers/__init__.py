"""One module for each wire protocol. Only the policy gate imports them."""
