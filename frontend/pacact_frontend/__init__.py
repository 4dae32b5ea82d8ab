"""Templates, scripts and styles. There is no build step."""
