resource "aws_ssm_association" "it" {
  name = "AWS-UpdateSSMAgent"
  targets {
    key    = "tag:role"
    values = ["web"]
  }
}
