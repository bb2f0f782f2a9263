version: v2
lint:
  use: [STANDARD, COMMENT_RPC, COMMENT_SERVICE]
  # Scripts call `agentloop.v1.Jobs`, so services have no suffix.
  except: [SERVICE_SUFFIX]
