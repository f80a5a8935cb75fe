from gmmhw.cli import main

main(prog_name="gmmhw")
