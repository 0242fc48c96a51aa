"""Tensors in this process that lie on a GPU, through the CUDA driver alone."""
