"""What the body of an op may use: operand values, checks, and the rules of each family of ops."""
