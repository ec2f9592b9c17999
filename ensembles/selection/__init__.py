"""What `auto` tries, and how it blends what it tried."""
