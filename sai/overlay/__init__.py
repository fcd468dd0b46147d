"""The private overlay, the public layer, and the verified releases made of them."""
