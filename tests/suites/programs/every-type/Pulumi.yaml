name: every-type
runtime: python
backend:
  url: https://backend.invalid
