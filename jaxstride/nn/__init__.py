"""Neural-network operations, as `jaxstride.nn.functional`."""

from jaxstride._api.unsupported import make_module_getattr
from jaxstride.nn import functional

__all__ = ["functional"]
__getattr__ = make_module_getattr(__name__)
