"""Setting up clients, checking the installation, and the HTTP server's tokens."""
