resource "google_compute_security_policy" "it" { name = var.prefix }
resource "google_compute_security_policy_rule" "it" {
  security_policy = google_compute_security_policy.it.name
  priority        = 100
  action          = "allow"
  preview         = true
  match {
    versioned_expr = "SRC_IPS_V1"
    config { src_ip_ranges = ["10.0.0.0/8"] }
  }
}
