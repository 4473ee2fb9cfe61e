resource "aws_imagebuilder_component" "it" {
  name               = var.prefix
  platform           = "Linux"
  version            = "2.1.0"
  description        = "Prepare the dock agent folder"
  change_description = "Move the folder under /srv"
  data = yamlencode({
    schemaVersion = "1.0"
    phases = [{
      name = "build"
      steps = [{
        name   = "MakeFolder"
        action = "CreateFolder"
        inputs = [{ path = "/srv/dock-agent" }]
      }]
    }]
  })
}
