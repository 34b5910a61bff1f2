"""A file becomes a version and a task: validation, names and admission, and the places that files come from."""
