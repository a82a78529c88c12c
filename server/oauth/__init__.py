"""OAuth for the HTTP server: signing in with a token, or through a company's own issuer."""
