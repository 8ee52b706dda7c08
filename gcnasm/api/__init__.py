"""The Python interface: it joins the packages below into lint, assemble and open_device."""
