"""What several nodes share: input declarations, the values on our wires, and base classes."""
