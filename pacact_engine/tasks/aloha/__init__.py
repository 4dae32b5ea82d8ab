"""ALOHA's two simulated tasks, from the package gym-aloha. All but `description` runs in its own environment."""
