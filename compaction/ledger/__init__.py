"""The user's goals and rules: what is in force, who may change it, and which texts show work that was called off."""
