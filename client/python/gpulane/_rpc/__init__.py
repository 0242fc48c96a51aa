"""The contract, the errors, and RPCs over gRPC's channels. It imports no other folder."""
