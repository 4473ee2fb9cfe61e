resource "kubernetes_endpoints_v1" "it" {
  metadata {
    name = var.prefix
  }
  subset {
    address {
      ip       = "192.0.2.31"
      hostname = "ledger-a"
    }
    not_ready_address {
      ip = "192.0.2.32"
    }
    port {
      name = "postgres"
      port = 5432
    }
  }
}
