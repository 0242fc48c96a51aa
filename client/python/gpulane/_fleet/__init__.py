"""The daemons of a client: which one gets a job, and what the client has open on each."""
