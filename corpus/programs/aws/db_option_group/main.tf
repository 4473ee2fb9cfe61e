resource "aws_db_option_group" "it" {
  name                     = var.prefix
  engine_name              = "mariadb"
  major_engine_version     = "10.6"
  option_group_description = "Audit sign-ins and schema changes"
  option {
    option_name = "MARIADB_AUDIT_PLUGIN"
    option_settings {
      name  = "SERVER_AUDIT_EVENTS"
      value = "CONNECT,QUERY_DDL"
    }
  }
}
