"""What `kp up` and `kp mcp` serve. Thin: the operations are those of `api`."""
