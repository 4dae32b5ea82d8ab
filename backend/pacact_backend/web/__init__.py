"""What all routes share: dependencies, templates and guards."""
