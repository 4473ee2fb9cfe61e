resource "aws_ebs_volume" "it" {
  availability_zone = "us-east-1a"
  size              = 8
  type              = "gp3"
}
