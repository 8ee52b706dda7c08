from gcnasm.cli import main

main(prog_name="gcnasm")
