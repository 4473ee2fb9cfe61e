resource "aws_ec2_traffic_mirror_filter" "it" {
  description      = "Mirror DNS from the dock gateways"
  network_services = ["amazon-dns"]
  tags             = { Name = var.prefix }
}
