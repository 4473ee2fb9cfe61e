resource "aws_placement_group" "it" {
  name            = var.prefix
  strategy        = "partition"
  partition_count = 4
  tags            = { team = "analytics" }
}
