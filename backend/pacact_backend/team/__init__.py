"""People: accounts, roles, invitations, tokens and notices."""
