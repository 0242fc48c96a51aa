version: v2
lint:
  use:
    - STANDARD
    - COMMENTS
  ignore:
    # Its names are fixed by gRPC's health checking protocol.
    - grpc/health/v1/health.proto
  ignore_only:
    # Flow has the messages of RunStream, so that one client serves both.
    RPC_REQUEST_RESPONSE_UNIQUE: [gpulane/v1/service.proto]
    RPC_REQUEST_STANDARD_NAME: [gpulane/v1/service.proto]
    RPC_RESPONSE_STANDARD_NAME: [gpulane/v1/service.proto]
