"""Type inference: from a column's cells to numbers, dates, flags or categories."""
