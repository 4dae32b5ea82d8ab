"""Sign-in links, browser cookies and API tokens."""
