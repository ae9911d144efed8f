"""What a program prints of its own failure."""
