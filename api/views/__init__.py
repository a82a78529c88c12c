"""What people are shown, by the command and the viewer."""
