resource "vault_auth_backend" "main" {
  type = "kubernetes"
  path = var.prefix
}

resource "vault_kubernetes_auth_backend_role" "it" {
  backend                          = vault_auth_backend.main.path
  role_name                        = var.prefix
  bound_service_account_names      = ["dock-sync", "trip-export"]
  bound_service_account_namespaces = ["rentals"]
  audience                         = "vault"
  token_policies                   = ["docks"]
  token_ttl                        = 1500
}
