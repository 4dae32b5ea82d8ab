"""Square Assembly."""
