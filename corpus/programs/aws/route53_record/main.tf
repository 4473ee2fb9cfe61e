resource "aws_route53_zone" "main" {
  name = "${var.prefix}.test"
}

resource "aws_route53_record" "it" {
  zone_id        = aws_route53_zone.main.zone_id
  name           = "docks.${var.prefix}.test"
  type           = "A"
  ttl            = 120
  records        = ["198.51.100.14", "198.51.100.15"]
  set_identifier = "north"
  weighted_routing_policy {
    weight = 70
  }
}
