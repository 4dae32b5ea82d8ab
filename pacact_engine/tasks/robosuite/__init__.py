"""robosuite's Square, from that package. All but `description` runs in its own Python environment."""
