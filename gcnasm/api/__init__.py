"""The Python interface. It joins the packages below into lint, assemble and open_device."""
