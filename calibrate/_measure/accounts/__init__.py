"""The kernel's accounts of who waited for a core. Such time is not the fault of a call."""
