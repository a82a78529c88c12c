"""Projects: which one a folder belongs to, and the rules and notes that its threads share."""
