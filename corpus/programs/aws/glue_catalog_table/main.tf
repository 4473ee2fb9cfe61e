resource "aws_glue_catalog_database" "main" {
  name = var.prefix
}

resource "aws_glue_catalog_table" "it" {
  name          = "orders"
  database_name = aws_glue_catalog_database.main.name
  table_type    = "EXTERNAL_TABLE"
  parameters    = { classification = "json" }
  partition_keys {
    name = "day"
    type = "string"
  }
  storage_descriptor {
    location = "s3://${var.prefix}/orders/"
    columns {
      name = "order_id"
      type = "string"
    }
    columns {
      name = "total_cents"
      type = "bigint"
    }
  }
}
