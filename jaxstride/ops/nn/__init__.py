"""The ops of `jaxstride.nn.functional`."""
