"""What makes large samples quick: bins, tabulated curves, and differences between bins."""
