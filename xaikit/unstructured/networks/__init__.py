"""Gradient methods for PyTorch modules. PyTorch is imported only when one is called."""
