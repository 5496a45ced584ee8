"""The attributes that Tensor gets from the ops: methods, operators, and errors for unsupported names."""
