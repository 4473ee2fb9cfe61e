resource "aws_route53_zone" "main" {
  name = "${var.prefix}.example.test"
}
