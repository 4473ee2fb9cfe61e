resource "aws_efs_file_system" "shared" {
  creation_token = var.prefix
}

resource "aws_efs_access_point" "it" {
  file_system_id = aws_efs_file_system.shared.id
  posix_user {
    uid = 1000
    gid = 1000
  }
}
