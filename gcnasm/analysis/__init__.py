"""Control-flow graphs and dataflow over decoded instructions."""
