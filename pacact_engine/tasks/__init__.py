"""Tasks: a scene, its success rules, its reward and its demonstrator."""
