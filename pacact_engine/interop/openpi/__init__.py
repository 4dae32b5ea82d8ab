"""openpi's WebSocket protocol, as a client and as a server."""
