resource "aws_glue_connection" "it" {
  name            = var.prefix
  description     = "Trip ledger database"
  connection_type = "JDBC"
  match_criteria  = ["ledger", "reporting"]
  connection_properties = {
    JDBC_CONNECTION_URL = "jdbc:postgresql://ledger.example.com:5432/trips"
    USERNAME            = "reporter"
    PASSWORD            = "placeholder-value"
  }
}
