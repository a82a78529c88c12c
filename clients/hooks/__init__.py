"""What the clients' hooks share."""
