version: v2
modules:
  - path: proto
lint:
  use: [STANDARD]
  # These repeat other projects' messages, under their names.
  ignore: [proto/google, proto/grpc, proto/triton]
breaking:
  use: [FILE]
  # A server and its workers are always the same program.
  ignore: [proto/whittle/worker]
