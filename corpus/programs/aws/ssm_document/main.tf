resource "aws_ssm_document" "it" {
  name            = var.prefix
  document_type   = "Command"
  document_format = "YAML"
  target_type     = "/AWS::EC2::Instance"
  content = yamlencode({
    schemaVersion = "2.2"
    description   = "Show the free disk space"
    mainSteps = [{
      name   = "diskSpace"
      action = "aws:runShellScript"
      inputs = { runCommand = ["df -h"] }
    }]
  })
}
