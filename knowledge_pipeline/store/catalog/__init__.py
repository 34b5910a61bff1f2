"""What the store holds: libraries, documents, their versions and labels, and who may read them."""
