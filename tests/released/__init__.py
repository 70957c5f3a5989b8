"""What releases have promised: their interface, and a store of each format."""
