resource "aws_ssm_patch_baseline" "it" {
  name             = var.prefix
  description      = "Patches for the order workers"
  operating_system = "AMAZON_LINUX_2"
  rejected_patches = ["tomcat*"]
  approval_rule {
    approve_after_days = 5
    patch_filter {
      key    = "SEVERITY"
      values = ["Critical", "Important"]
    }
  }
}
