resource "aws_kinesis_video_stream" "it" {
  name                    = var.prefix
  data_retention_in_hours = 36
  device_name             = "depot-gate-camera"
  media_type              = "video/h264"
}
