"""The entry point that ComfyUI loads from custom_nodes."""

if __package__:  # test runners import this file too, as a lone module
    from .camvig_nodes import NODE_CLASS_MAPPINGS, NODE_DISPLAY_NAME_MAPPINGS, register

    WEB_DIRECTORY = "camvig_nodes/web"
    __all__ = ["NODE_CLASS_MAPPINGS", "NODE_DISPLAY_NAME_MAPPINGS", "WEB_DIRECTORY"]
    register()
