"""RoVe behind other libraries' interfaces."""
