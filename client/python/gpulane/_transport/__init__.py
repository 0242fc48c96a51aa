"""The transports that carry a request and its arrays, and the choice among them."""
