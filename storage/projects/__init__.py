"""What the threads of a project share. Each row lies in the thread that wrote it."""
