"""Chains, and their translation into the steps of a request. It makes no RPC."""
