"""Text, images and neural networks."""
