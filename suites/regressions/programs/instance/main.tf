resource "aws_instance" "main" {
  # One of the emulator's own images.
  ami           = "ami-12c6146b"
  instance_type = "t3.micro"
}
