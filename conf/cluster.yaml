# A nightly job on a cluster; see docs/clusters.md.
output: hdfs://namenode:8020/analytics/cezij/robots
logs:
  sessions:
    path: hdfs://namenode:8020/lake/robots/sessions
    player: pid
    start: session_start
    end: session_end

mlflow:
  tracking_uri: http://mlflow:5000
  experiment: robots

# Flags of spark-submit win over these.
spark:
  spark.executor.memory: 4g
  spark.sql.shuffle.partitions: 64
