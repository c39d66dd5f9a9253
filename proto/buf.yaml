version: v2
lint:
  use: [STANDARD]
  # These repeat other projects' messages, under their names.
  ignore: [google, grpc]
breaking:
  use: [FILE]
  # A server and its workers are always the same program.
  ignore: [whittle/worker]
