name: cloudwatch-event-bus
runtime: python
