"""Results as people and programs read them: the terminal, the site and its files."""
