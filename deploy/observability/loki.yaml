# For Loki 3, on one machine.
auth_enabled: false

server:
  http_listen_port: 3100

common:
  instance_addr: 127.0.0.1
  path_prefix: /loki
  replication_factor: 1
  ring:
    kvstore:
      store: inmemory
  storage:
    filesystem:
      chunks_directory: /loki/chunks
      rules_directory: /loki/rules

schema_config:
  configs:
    - from: "2024-01-01"
      store: tsdb
      object_store: filesystem
      schema: v13
      index:
        prefix: index_
        period: 24h

limits_config:
  # Trace ids arrive as structured metadata.
  allow_structured_metadata: true
  retention_period: 336h

compactor:
  retention_enabled: true
  delete_request_store: filesystem

analytics:
  reporting_enabled: false
