"""The functions that pickles of bridged results name. Their names and meanings must not change."""

from jaxstride._dispatch.registry import publish_module as _publish_module
from jaxstride.bridge._pytree_nodes import rebuild_named_tuple as rebuild_named_tuple, rebuild_object as rebuild_object

__all__ = _publish_module(__name__)
