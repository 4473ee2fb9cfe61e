resource "aws_kinesis_stream" "it" {
  name                = var.prefix
  shard_count         = 1
  retention_period    = 48
  shard_level_metrics = ["IncomingBytes"]
}
