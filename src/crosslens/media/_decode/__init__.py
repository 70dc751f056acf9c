"""What runs in the decoding processes, and the pool that starts them."""
