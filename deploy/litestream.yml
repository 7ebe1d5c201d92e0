# For Litestream 0.5.17 or later. SEMEL_REPLICA is a URL, such as s3://bucket/semel.

dbs:
  - path: ${SEMEL_DB}
    replica:
      url: ${SEMEL_REPLICA}
      sync-interval: 1s
