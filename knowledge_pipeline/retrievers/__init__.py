"""Retrievers for RAG frameworks: `retrievers.langchain` and `retrievers.llama_index`, each with an extra."""
