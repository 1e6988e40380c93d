"""Free text and many-valued categories as sparse features, and the linear models that learn from them."""
