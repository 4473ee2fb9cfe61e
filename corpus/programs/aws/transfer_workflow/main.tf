resource "aws_transfer_workflow" "it" {
  description = "Mark incoming partner files"
  tags        = { Name = var.prefix }
  steps {
    type = "TAG"
    tag_step_details {
      name                 = "mark-received"
      source_file_location = "$${original.file}"
      tags {
        key   = "state"
        value = "received"
      }
    }
  }
}
