resource "aws_codeartifact_domain" "main" {
  domain = var.prefix
}

resource "aws_codeartifact_repository" "it" {
  domain      = aws_codeartifact_domain.main.domain
  repository  = var.prefix
  description = "Libraries of the shop"
  tags        = { team = "platform" }
}
