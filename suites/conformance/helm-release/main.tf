variable "revision" { default = 1 }

resource "helm_release" "it" {
  name  = var.prefix
  chart = "${path.module}/chart"
  set   = [{ name = "revision", value = var.revision }]
}
