"""What users store, results.json and exported models, with their migrations."""
