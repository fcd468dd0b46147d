"""One search engine for documents and memory: keywords fused with embeddings."""
