"""Find strategy files, load them from their bytes, and say what they define."""
