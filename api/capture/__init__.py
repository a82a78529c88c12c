"""How conversations get into the store: followed, imported or appended."""
