"""The GPU back end: our own compute shaders on Vulkan, driven through ctypes. See docs/internals/engine.md."""
