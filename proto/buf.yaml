version: v2
lint:
  use:
    - STANDARD
    - COMMENTS
  ignore:
    # Its names are fixed by gRPC's health checking protocol.
    - grpc/health/v1/health.proto
