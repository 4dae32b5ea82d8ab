"""The web service: settings, database, features and the command line."""
