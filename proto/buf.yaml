version: v2
lint:
  use:
    - STANDARD
    - COMMENTS
  ignore:
    # Their names are fixed by gRPC's own protocols.
    - grpc
  ignore_only:
    # Flow has the messages of RunStream, and Describe the request of Run, so that one client serves
    # each pair.
    RPC_REQUEST_RESPONSE_UNIQUE: [gpulane/v1/service.proto]
    RPC_REQUEST_STANDARD_NAME: [gpulane/v1/service.proto]
    RPC_RESPONSE_STANDARD_NAME: [gpulane/v1/service.proto]
# Add, and never rename or remove. FILE also covers JSON names, and the names in generated code.
breaking:
  use:
    - FILE
